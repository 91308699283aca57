# probeaudit data pairs class-function --per-template 2 \
# probeaudit run examples/class-function.yaml --out out/class-function --model HuggingFaceTB/SmolLM2-135M-Instruct
#   --out out/class-function.jsonl --probe-rows out/class-function-rows.jsonl
title: Is a name's kind decodable, and does the model use it?
model: Qwen/Qwen2.5-1.5B
probe:
  data: ../out/class-function-rows.jsonl
  layer: 18
patch:
  data: ../out/class-function.jsonl
  layer: 18
