(formal_parameter type: (_) @declared name: (_) @parameter)
(spread_parameter (variable_declarator name: (_) @parameter))
(catch_formal_parameter name: (_) @parameter)
(lambda_expression parameters: [(identifier) (inferred_parameters)] @parameter)
(resource type: (_) @declared name: (_) @variable)
(enhanced_for_statement type: (_) @declared name: (_) @variable value: (_) @after)
(instanceof_expression right: (_) @declared name: (_) @variable)
(local_variable_declaration type: (_) @declared (variable_declarator name: (_) @variable value: (_)? @assigned))
(field_declaration type: (_) @declared (variable_declarator name: (_) @member))
(method_declaration type: (_) @declared name: (_) @member)
(enum_constant name: (_) @member)

[
  (class_declaration) (constructor_declaration) (interface_declaration) (lambda_expression) (method_declaration)
  (record_declaration)
] @function_scope
[
  (block) (catch_clause) (constructor_body) (enhanced_for_statement) (for_statement) (switch_block)
  (try_with_resources_statement)
] @block_scope
