(parameter_declaration name: (identifier) @parameter type: (_) @declared)
(variadic_parameter_declaration name: (identifier) @parameter)
(type_parameter_declaration name: (identifier) @parameter)
(short_var_declaration left: (expression_list (identifier) @variable) right: (_) @after)
(short_var_declaration left: (expression_list . (identifier) @variable) right: (expression_list . (_) @assigned))
(range_clause left: (expression_list (identifier) @variable) ":=" right: (_) @after)
(receive_statement left: (expression_list (identifier) @variable) ":=" right: (_) @after)
(type_switch_statement alias: (expression_list (identifier) @variable) value: (_) @after)
(var_spec name: (identifier) @variable type: (_)? @declared value: (expression_list . (_) @assigned .)?)
(var_spec name: (identifier) @variable)
(const_spec name: (identifier) @variable)
(function_declaration name: (_) @member result: (_) @declared)
(method_declaration name: (_) @member result: (_) @declared)
(method_elem name: (_) @member result: (_) @declared)
(field_declaration name: (field_identifier) @member type: (_) @declared)

[(func_literal) (function_declaration) (function_type) (method_declaration) (method_elem)] @function_scope
[
  (block) (communication_case) (default_case) (expression_case) (expression_switch_statement) (for_statement)
  (if_statement) (type_case) (type_switch_statement)
] @block_scope
