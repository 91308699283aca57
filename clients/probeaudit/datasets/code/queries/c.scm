; C, after c_family.scm.

(subscript_expression index: (identifier) @index)
(call_expression
  function: (identifier) @_function
  arguments: (argument_list . (identifier) @updated)
  (#any-of? @_function "strcat" "strncat"))
