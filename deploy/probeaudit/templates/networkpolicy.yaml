{{- define "probeaudit.podsOf" -}}
podSelector:
  matchLabels:
    {{- include "probeaudit.selector" (dict "root" (first .)) | nindent 4 }}
  matchExpressions:
    - { key: app.kubernetes.io/component, operator: In, values: {{ toJson (last .) }} }
{{- end }}

{{- define "probeaudit.policy" -}}
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  {{- include "probeaudit.metadata" (dict "root" (first .) "component" (index . 1)) | nindent 2 }}
spec:
  {{- include "probeaudit.podsOf" . | nindent 2 }}
{{- end }}

{{- if .Values.networkPolicy.enabled }}
{{- $policy := .Values.networkPolicy }}
{{- $fronts := splitList " " (include "probeaudit.fronts" .) }}
{{- $ray := concat $fronts (list "ray-head" "ray-worker") }}
{{- $rayPods := include "probeaudit.podsOf" (list . $ray) | fromYaml | toJson }}
{{- $orchestrator := include "probeaudit.podsOf" (list . (list "orchestrator")) | fromYaml | toJson }}
---
# Its egress is open, since the chart does not know where the database and the bucket are.
{{ include "probeaudit.policy" (list . "orchestrator" (list "orchestrator")) }}
  policyTypes: [Ingress]
  ingress:
    - from: {{ toJson $policy.clients }}
      ports: [{ port: grpc }]
---
{{ include "probeaudit.policy" (list . "redis" (list "redis")) }}
  policyTypes: [Ingress, Egress]
  ingress:
    - from: [{{ $orchestrator }}]
      ports: [{ port: redis }]
---
{{ include "probeaudit.policy" (list . "fronts" $fronts) }}
  policyTypes: [Ingress]
  ingress:
    - from: [{{ $orchestrator }}]
      ports: [{ port: grpc }]
---
# Ray's processes listen on ports of the system's choosing, and each front holds a Ray node.
{{ include "probeaudit.policy" (list . "ray" $ray) }}
  policyTypes: [Ingress, Egress]
  ingress:
    - from: [{{ $rayPods }}]
  egress:
    - to: [{{ $rayPods }}]
    - ports: [{ port: 53, protocol: UDP }, { port: 53, protocol: TCP }]
{{- with $policy.workerEgress }}
---
{{ include "probeaudit.policy" (list $ "ray-workers" (list "ray-worker")) }}
  policyTypes: [Egress]
  egress: {{ toJson . }}
{{- end }}
{{- with $policy.monitors }}
---
{{ include "probeaudit.policy" (list $ "monitors" (append $ray "orchestrator")) }}
  policyTypes: [Ingress]
  ingress:
    - from: {{ toJson . }}
      ports: [{ port: monitor }]
{{- end }}
{{- end }}
