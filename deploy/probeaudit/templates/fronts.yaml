{{- $part := .Values.fronts }}
{{- $certificate := .Values.tls.servicesSecretName }}
{{- range $service := splitList " " (include "probeaudit.fronts" .) }}
{{- $this := dict "root" $ "component" $service "part" $part "drainSeconds" $.Values.drainSeconds }}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  {{- include "probeaudit.metadata" $this | nindent 2 }}
spec:
  replicas: {{ $part.replicas }}
  # An old front would deploy again the models that a new one has removed.
  strategy: { type: Recreate }
  selector:
    matchLabels:
      {{- include "probeaudit.selector" $this | nindent 6 }}
  template:
    {{- include "probeaudit.pod" $this | nindent 4 }}
      volumes:
        {{- include "probeaudit.rayVolumes" $ | nindent 8 }}
        {{- with $certificate }}
        - name: tls
          secret: { secretName: {{ quote . }} }
        {{- end }}
      containers:
        - name: front
          image: {{ include "probeaudit.cpuImage" $ }}
          command: [probeaudit-server, service, {{ $service }}]
          {{- include "probeaudit.confined" $ | nindent 10 }}
          {{- include "probeaudit.probes" $ | nindent 10 }}
          resources: {{ toJson $part.resources }}
          ports:
            - { name: grpc, containerPort: 7470 }
            - { name: monitor, containerPort: 7471 }
          volumeMounts:
            {{- include "probeaudit.rayMounts" $ | nindent 12 }}
            {{- if $certificate }}
            - { name: tls, mountPath: /tls, readOnly: true }
            {{- end }}
          env:
            {{- include "probeaudit.grpcSettings" (dict "root" $ "tls" (not (empty $certificate))) | nindent 12 }}
            {{- include "probeaudit.raySettings" $ | nindent 12 }}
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
    - { name: grpc, port: 7470, targetPort: grpc }
{{- end }}
