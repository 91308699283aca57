# Does a probe for a name's boolean role beat a classifier of the masked source line?
#
#   probeaudit data code XLCOST --target boolean --language python --out out/boolean.jsonl
#   probeaudit run examples/xlcost-boolean.yaml --out out/boolean --model HuggingFaceTB/SmolLM2-135M-Instruct
title: Boolean occurrences in Python
models: [Qwen/Qwen2.5-1.5B, Qwen/Qwen2.5-Coder-1.5B, bigcode/starcoder2-7b]
probe:
  data: ../out/boolean.jsonl
  targets: [{name: boolean}]
