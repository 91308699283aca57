# probeaudit data list-ops --depth 2 --n 600 --out out/list-ops.jsonl
# probeaudit run examples/list-ops.yaml --out out/list-ops
# On a CPU, add `--model HuggingFaceTB/SmolLM2-135M-Instruct` and lower `hints.tasks`.
title: Is the first operation latent, and does it help as a hint?
model: Qwen/Qwen3.5-4B
chat: true
probe:
  data: ../out/list-ops.jsonl
  metric: accuracy
  by: [ambiguous]
  targets:
    - {name: type, label: type, accept: valid_types}
    - {name: operation, accept: valid_operations}
    - {name: parameter, label: parameter, given: type, accept: valid_parameters}
hints:
  type: type
  full: operation
  tasks: 130
  hint: "\nHint: the function's first step {label}."
  grader: python
  reply: "```python\ndef transform(xs):"
  stop: ["```", "\n#", "\nprint", "\nassert", "\nif __name__"]
  max_new_tokens: 200
  words:
    reverse: reverses the list
    sort_asc: sorts the list in ascending order
    sort_desc: sorts the list in descending order
    unique_stable: keeps the first occurrence of each value
    dedup_adjacent: removes each element that equals the one before it
    abs_all: takes each element's absolute value
    square: squares each element
    negate: negates each element
    running_sum: takes the running sum
    adjacent_diff: takes the difference between each element and the one before it
    add_k: adds or subtracts a constant
    add_k(-3): subtracts 3 from each element
    add_k(-2): subtracts 2 from each element
    add_k(-1): subtracts 1 from each element
    add_k(1): adds 1 to each element
    add_k(2): adds 2 to each element
    add_k(3): adds 3 to each element
    mul_k: multiplies each element by a constant
    mul_k(-2): multiplies each element by -2
    mul_k(2): multiplies each element by 2
    mul_k(3): multiplies each element by 3
    mod_k: takes each element modulo a constant
    mod_k(2): takes each element modulo 2
    mod_k(3): takes each element modulo 3
    mod_k(4): takes each element modulo 4
    take_k: keeps the first few elements
    take_k(1): keeps the first element
    take_k(2): keeps the first 2 elements
    take_k(3): keeps the first 3 elements
    take_k(4): keeps the first 4 elements
    drop_k: drops the first few elements
    drop_k(1): drops the first element
    drop_k(2): drops the first 2 elements
    drop_k(3): drops the first 3 elements
    rotate_k: rotates the list to the left
    rotate_k(1): rotates the list to the left by 1
    rotate_k(2): rotates the list to the left by 2
    rotate_k(3): rotates the list to the left by 3
