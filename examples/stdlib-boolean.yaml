# `make run` writes the rows, then runs this.
title: Boolean roles in Python's standard library
model: HuggingFaceTB/SmolLM2-135M-Instruct
probe:
  data: ../out/stdlib-boolean.jsonl
