; C, after c_family.scm.

; The grammar takes a C++ class or namespace for a function without parameters.
(function_definition declarator: (identifier)) @unparseable

(parameter_list (identifier) @parameter)
(subscript_expression index: [(identifier) (parenthesized_expression)] @index)
(call_expression
  function: (identifier) @_function
  arguments: (argument_list . (identifier) @updated)
  (#any-of? @_function "strcat" "strncat"))
