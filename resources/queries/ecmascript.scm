; What JavaScript and TypeScript share.
(function_declaration name: (_) @name) @function
(generator_function_declaration name: (_) @name) @function
(method_definition name: [(property_identifier) (private_property_identifier)] @name) @function
(pair key: (property_identifier) @name value: [(function_expression) (arrow_function)]) @function
(variable_declarator
  name: (identifier) @name
  value: [(function_expression) (arrow_function) (generator_function)]) @function
(assignment_expression
  left: (member_expression object: (_) @owner property: (_) @name)
  right: [(function_expression) (arrow_function) (generator_function)]
  (#not-eq? @owner "module")) @function
(assignment_expression
  left: (member_expression) @_exports
  right: [(function_expression name: (_) @name) (class name: (_) @name)]
  (#eq? @_exports "module.exports")) @function
(assignment_expression
  left: (member_expression) @name
  right: [(function_expression !name) (arrow_function)]
  (#eq? @name "module.exports")) @function
(export_statement "default" @name value: [(function_expression) (arrow_function)]) @function
(class_declaration name: (_) @name) @type
(variable_declarator name: (identifier) @name value: (class)) @type
(variable_declarator name: (identifier) @name) @value
(program
  (expression_statement
    (assignment_expression left: (member_expression object: (_) @owner property: (_) @name)) @value)
  (#not-eq? @owner "module"))
(call_expression
  function: (identifier) @_test
  arguments: (arguments . (string (string_fragment) @name) [(function_expression) (arrow_function)])
  (#any-of? @_test "describe" "it" "test" "suite" "specify" "tape")) @section

(import_statement source: (string (string_fragment) @module)) @import
(import_statement (import_clause (identifier) @alias @default) source: (string (string_fragment) @module)) @import
(import_statement
  (import_clause (namespace_import (identifier) @alias))
  source: (string (string_fragment) @module)) @import
(import_statement
  (import_clause (named_imports (import_specifier name: (_) @imported alias: (_)? @alias)))
  source: (string (string_fragment) @module)) @import
(export_statement
  (export_clause (export_specifier name: (_) @imported alias: (_)? @alias))
  source: (string (string_fragment) @module)) @import
(export_statement "*" @everything source: (string (string_fragment) @module)) @import
(export_statement (namespace_export (identifier) @alias) source: (string (string_fragment) @module)) @import
(call_expression
  function: [(identifier) (import)] @_load
  arguments: (arguments . (string (string_fragment) @module))
  (#any-of? @_load "require" "import")) @import
(variable_declarator
  name: [
    (identifier) @alias
    (object_pattern (shorthand_property_identifier_pattern) @imported)
    (object_pattern (pair_pattern key: (_) @imported value: (identifier) @alias))
  ]
  value: (call_expression function: (identifier) @_load arguments: (arguments . (string (string_fragment) @module)))
  (#eq? @_load "require")) @import
(variable_declarator
  name: (identifier) @alias
  value: (member_expression
    object: (call_expression function: (identifier) @_load arguments: (arguments . (string (string_fragment) @module)))
    property: (_) @imported)
  (#eq? @_load "require")) @import
