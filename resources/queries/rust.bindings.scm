(parameter pattern: (_) @parameter type: (_) @declared)
(closure_parameters [(identifier) (tuple_pattern) (reference_pattern)] @parameter)
(let_declaration pattern: (_) @variable type: (_)? @declared value: (_)? @assigned)
(let_condition pattern: (_) @variable value: (_) @after)
(for_expression pattern: (_) @variable value: (_) @after)
(match_arm pattern: (match_pattern . (_) @variable))
(function_item name: (_) @member return_type: (_) @declared)
(function_signature_item name: (_) @member return_type: (_) @declared)
(field_declaration name: (_) @member type: (_) @declared)
(const_item name: (_) @member type: (_) @declared)
(enum_variant name: (_) @member)

[(closure_expression) (function_item) (function_signature_item) (function_type)] @function_scope
[(block) (for_expression) (if_expression) (match_arm) (while_expression)] @block_scope
