# Does an iterator probe survive renaming? The role pools put the label into the names, and the audit must see it.
#
#   flags="XLCOST --target iterator --language python"
#   probeaudit data code $flags --out out/python.jsonl
#   probeaudit data code $flags --rename nouns --out out/python-nouns.jsonl
#   probeaudit data code $flags --rename role-pools --out out/python-role-pools.jsonl
#   probeaudit run examples/xlcost-renaming.yaml --out out/renaming --model HuggingFaceTB/SmolLM2-135M-Instruct
title: Iterators under renaming
models: [Qwen/Qwen2.5-1.5B, Qwen/Qwen2.5-Coder-1.5B, bigcode/starcoder2-7b]
probe:
  data: ../out/python.jsonl
  targets: [{name: iterator}]
  renamed:
    - {name: nouns, data: ../out/python-nouns.jsonl}
    - {name: role-pools, data: ../out/python-role-pools.jsonl}
