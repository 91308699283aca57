# probeaudit data pairs indirect-object --per-template 2 --out out/indirect-object.jsonl
title: Where GPT-2 keeps track of who gave
model: openai-community/gpt2
bos: true
patch:
  data: ../out/indirect-object.jsonl
  sweep: true
  layers: [2, 4, 6, 8, 10, 12]
  confirm: true
