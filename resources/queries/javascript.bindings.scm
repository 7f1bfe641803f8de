(formal_parameters (_) @parameter)
(field_definition property: (_) @member value: (_) @assigned)

[
  (arrow_function) (class_declaration) (function_declaration) (function_expression) (generator_function)
  (generator_function_declaration) (method_definition)
] @function_scope
[(catch_clause) (for_in_statement) (for_statement) (statement_block)] @block_scope
