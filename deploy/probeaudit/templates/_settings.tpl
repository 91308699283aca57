{{/* Environment variables. */}}

{{- define "probeaudit.secret" -}}
- name: {{ .name }}
  valueFrom:
    secretKeyRef: { name: {{ quote .root.Values.secretName }}, key: {{ .key }}, optional: {{ .optional | default false }} }
{{- end }}

{{/* Through JSON, since Helm would print a large number as 1e+09. */}}
{{- define "probeaudit.settings" -}}
{{- range $name, $value := . }}
- name: PROBEAUDIT_{{ upper $name }}
  value: {{ ternary $value (toJson $value) (kindIs "string" $value) | quote }}
{{- end }}
{{- end }}

{{/* For the orchestrator and the fronts. `tls` says whether a certificate is mounted. */}}
{{- define "probeaudit.grpcSettings" -}}
{{- $values := .root.Values }}
{{- if not $values.models }}
{{- fail "Set models to the allow-list, such as {\"openai-community/gpt2\": {}}." }}
{{- end }}
{{- $settings := dict "listen" "0.0.0.0:7470" "monitor_listen" "0.0.0.0:7471" "drain_seconds" $values.drainSeconds }}
{{- $settings = merge $settings (pick $values "models" "replicas") $values.settings }}
{{- $settings = merge $settings (ternary (dict "tls_cert" "/tls/tls.crt" "tls_key" "/tls/tls.key") (dict "plaintext" true) .tls) }}
{{- include "probeaudit.secret" (dict "root" .root "name" "PROBEAUDIT_INTERNAL_TOKEN" "key" "internal-token") }}
{{- include "probeaudit.settings" $settings }}
{{- end }}

{{/* For every pod that holds a Ray node. */}}
{{- define "probeaudit.raySettings" -}}
{{ include "probeaudit.secret" (dict "root" . "name" "RAY_AUTH_TOKEN" "key" "ray-token") }}
- name: PROBEAUDIT_RAY_NODE_IP
  valueFrom:
    fieldRef: { fieldPath: status.podIP }
{{- $head := printf "%s-ray-head-svc:6379" (include "probeaudit.name" .) }}
{{- include "probeaudit.settings" (dict "ray_address" $head "object_store_bytes" .Values.ray.objectStoreBytes) }}
{{- end }}

{{/*
KubeRay gives each worker an init container that runs `ray health-check` with the worker's variables, and
not through probeaudit-server. Without the token mode it would never pass. The image's HOME holds the file
that is the fourth guard.
*/}}
{{- define "probeaudit.rayGuards" -}}
- { name: HOME, value: /home/probeaudit }
- { name: RAY_USAGE_STATS_ENABLED, value: "0" }
- { name: RAY_USAGE_STATS_REPORT_URL, value: "http://127.0.0.1:1/" }
- { name: RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER, value: "0" }
- { name: RAY_AUTH_MODE, value: token }
{{- end }}

{{- define "probeaudit.ownEnv" -}}
{{- range .env }}
- {{ toJson . }}
{{- end }}
{{- end }}
