# The least that an install needs, and one GPU node. probeaudit/values.yaml explains every value.
image:
  cpu: registry.example.com/probeaudit:0.1.0-cpu
  cuda: registry.example.com/probeaudit:0.1.0-cuda

models:
  distilbert/distilgpt2: { cpus: 2, threads: 2 }
  # Half of the GPU for extraction's replica, and half for patching's.
  Qwen/Qwen2.5-Coder-1.5B: { gpus: 0.5, dtype: bfloat16, patching: { gpus: 0.5, idle_seconds: 60 } }

blobs:
  s3:
    url: s3://my-bucket/probeaudit
    secretName: probeaudit-s3

ray:
  gpu:
    replicas: 1
