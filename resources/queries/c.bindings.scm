(parameter_declaration declarator: (_) @parameter)
(compound_statement
  (declaration
    declarator: [(identifier) (init_declarator) (array_declarator) (pointer_declarator)] @variable))
(for_statement initializer: (declaration declarator: (_) @variable))
(preproc_params (identifier) @parameter)

[(function_definition) (preproc_function_def)] @function_scope
[(compound_statement) (for_statement)] @block_scope
