# Laid over compose.yaml, this gives Ray the machine's NVIDIA GPUs. A model uses one if its entry has `gpus`.
services:
  ray:
    build: { target: cuda }
    deploy:
      resources:
        reservations:
          devices: [{ driver: nvidia, count: all, capabilities: [gpu] }]
