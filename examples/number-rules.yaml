# python examples/number_rules.py out/number-rules.jsonl
# probeaudit run examples/number-rules.yaml --out out/number-rules
title: Does a hint help with a function of one number?
model: HuggingFaceTB/SmolLM2-135M-Instruct
chat: true
system: You write Python.
probe:
  data: ../out/number-rules.jsonl
  metric: accuracy
  layers: [10, 15, 20, 25, 30]
  targets:
    - {name: type, label: type}
    - {name: rule}
hints:
  type: type
  full: rule
  hint: " Hint: {label}."
  tasks: 40
  grader: python
  function: f
  reply: "```python\ndef f(x):\n    return x"
  stop: "\n"
  max_new_tokens: 16
