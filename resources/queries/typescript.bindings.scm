(required_parameter pattern: (_) @parameter type: (_)? @declared)
(optional_parameter pattern: (_) @parameter type: (_)? @declared)
(type_parameter name: (_) @parameter)
(lexical_declaration (variable_declarator name: (identifier) @variable type: (_) @declared))
(function_declaration name: (_) @function return_type: (_) @declared)
(method_definition name: (_) @member return_type: (_) @declared)
(method_signature name: (_) @member return_type: (_) @declared)
(public_field_definition name: (_) @member type: (_)? @declared value: (_)? @assigned)
(property_signature name: (_) @member type: (_) @declared)

[
  (arrow_function) (class_declaration) (function_declaration) (function_expression) (function_signature)
  (function_type) (generator_function) (generator_function_declaration) (interface_declaration) (method_definition)
  (method_signature) (type_alias_declaration)
] @function_scope
[(catch_clause) (for_in_statement) (for_statement) (statement_block)] @block_scope
