{{- $part := .Values.redis }}
{{- $this := dict "root" . "component" "redis" "part" $part }}
apiVersion: apps/v1
kind: Deployment
metadata:
  {{- include "probeaudit.metadata" $this | nindent 2 }}
spec:
  replicas: 1
  strategy: { type: Recreate }
  selector:
    matchLabels:
      {{- include "probeaudit.selector" $this | nindent 6 }}
  template:
    {{- include "probeaudit.pod" $this | nindent 4 }}
      containers:
        - name: redis
          image: {{ quote $part.image }}
          # On standard input, the password is in no process's command line.
          command:
            - sh
            - -c
            - |
              exec redis-server - <<END
              bind 0.0.0.0
              port 6379
              requirepass "$REDISCLI_AUTH"
              maxmemory {{ $part.maxmemory }}
              maxmemory-policy allkeys-lru
              save ""
              appendonly no
              END
          {{- include "probeaudit.confined" . | nindent 10 }}
          {{- range list "livenessProbe" "readinessProbe" }}
          {{ . }}:
            exec:
              command: [sh, -c, "redis-cli -p 6379 ping | grep -q PONG"]
            timeoutSeconds: 5
          {{- end }}
          resources: {{ toJson $part.resources }}
          ports:
            - { name: redis, containerPort: 6379 }
          env:
            {{- include "probeaudit.secret" (dict "root" . "name" "REDISCLI_AUTH" "key" "redis-password") | nindent 12 }}
            {{- include "probeaudit.ownEnv" $part | nindent 12 }}
---
apiVersion: v1
kind: Service
metadata:
  {{- include "probeaudit.metadata" $this | nindent 2 }}
spec:
  selector:
    {{- include "probeaudit.selector" $this | nindent 4 }}
  ports:
    - { name: redis, port: 6379, targetPort: redis }
