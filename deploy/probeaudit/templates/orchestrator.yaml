{{- $name := include "probeaudit.name" . }}
{{- $part := .Values.orchestrator }}
{{- $this := dict "root" . "component" "orchestrator" "part" $part "drainSeconds" .Values.drainSeconds }}
{{- $tls := .Values.tls }}
{{- $blobs := .Values.blobs }}
{{- if eq (empty $blobs.s3.url) (empty $blobs.claimName) }}
{{- fail "Set one of blobs.s3.url and blobs.claimName: pods share no disk." }}
{{- end }}
apiVersion: apps/v1
kind: Deployment
metadata:
  {{- include "probeaudit.metadata" $this | nindent 2 }}
spec:
  replicas: {{ $part.replicas }}
  # A new version migrates the ledger as it starts, so no old one may still be running.
  strategy: { type: Recreate }
  selector:
    matchLabels:
      {{- include "probeaudit.selector" $this | nindent 6 }}
  template:
    {{- include "probeaudit.pod" $this | nindent 4 }}
      volumes:
        - name: tmp
          emptyDir: {}
        {{- if not $tls.plaintext }}
        - name: tls
          secret: { secretName: {{ required "Set tls.secretName or tls.plaintext." $tls.secretName | quote }} }
        {{- end }}
        {{- with $tls.servicesSecretName }}
        - name: services-ca
          secret: { secretName: {{ quote . }}, items: [{ key: ca.crt, path: ca.crt }] }
        {{- end }}
        {{- with $blobs.claimName }}
        - name: blobs
          persistentVolumeClaim: { claimName: {{ quote . }} }
        {{- end }}
      containers:
        - name: orchestrator
          image: {{ include "probeaudit.cpuImage" . }}
          command: [probeaudit-server, orchestrator]
          {{- include "probeaudit.confined" . | nindent 10 }}
          {{- include "probeaudit.probes" . | nindent 10 }}
          resources: {{ toJson $part.resources }}
          ports:
            - { name: grpc, containerPort: 7470 }
            - { name: monitor, containerPort: 7471 }
          volumeMounts:
            - { name: tmp, mountPath: /tmp }
            {{- if not $tls.plaintext }}
            - { name: tls, mountPath: /tls, readOnly: true }
            {{- end }}
            {{- if $tls.servicesSecretName }}
            - { name: services-ca, mountPath: /services-ca, readOnly: true }
            {{- end }}
            {{- if $blobs.claimName }}
            - { name: blobs, mountPath: /blobs }
            {{- end }}
          {{- if and $blobs.s3.url $blobs.s3.secretName }}
          envFrom:
            - secretRef: { name: {{ quote $blobs.s3.secretName }} }
          {{- end }}
          env:
            {{- include "probeaudit.grpcSettings" (dict "root" . "tls" (not $tls.plaintext)) | nindent 12 }}
            {{- include "probeaudit.secret" (dict "root" . "name" "PROBEAUDIT_DATABASE_URL" "key" "database-url") | nindent 12 }}
            {{- include "probeaudit.secret" (dict "root" . "name" "REDIS_PASSWORD" "key" "redis-password") | nindent 12 }}
            - { name: PROBEAUDIT_AUTH, value: "true" }
            - { name: PROBEAUDIT_REDIS_URL, value: "redis://:$(REDIS_PASSWORD)@{{ $name }}-redis:6379" }
            - { name: PROBEAUDIT_BLOB_URL, value: {{ $blobs.s3.url | default "/blobs" | quote }} }
            {{- range splitList " " (include "probeaudit.fronts" .) }}
            - { name: PROBEAUDIT_SERVICES__{{ upper . }}, value: "{{ $name }}-{{ . }}:7470" }
            {{- end }}
            {{- if $tls.servicesSecretName }}
            - { name: PROBEAUDIT_SERVICES_CA, value: /services-ca/ca.crt }
            {{- end }}
            {{- if $blobs.s3.url }}
            # Left without a key, the S3 client would ask the node's metadata service for one.
            - { name: AWS_EC2_METADATA_DISABLED, value: "true" }
            - { name: AWS_DEFAULT_REGION, value: {{ quote $blobs.s3.region }} }
            {{- with $blobs.s3.endpoint }}
            - { name: AWS_ENDPOINT_URL_S3, value: {{ quote . }} }
            {{- end }}
            {{- end }}
            {{- include "probeaudit.ownEnv" $part | nindent 12 }}
---
apiVersion: v1
kind: Service
metadata:
  {{- include "probeaudit.metadata" $this | nindent 2 }}
  {{- with $part.service.annotations }}
  annotations: {{ toJson . }}
  {{- end }}
spec:
  type: {{ $part.service.type }}
  selector:
    {{- include "probeaudit.selector" $this | nindent 4 }}
  ports:
    - { name: grpc, port: {{ $part.service.port }}, targetPort: grpc }
