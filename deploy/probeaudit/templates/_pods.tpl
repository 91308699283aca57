{{/* What all pods share. A template that takes a dict finds the chart's context in `root`. */}}

{{/* Fit for a Service, and short enough that KubeRay shortens no name that it derives from this one. */}}
{{- define "probeaudit.name" -}}
{{- $name := ternary .Release.Name (printf "%s-probeaudit" .Release.Name) (contains "probeaudit" .Release.Name) -}}
{{- $name = regexReplaceAll "^([0-9])" (replace "." "-" $name) "r${1}" -}}
{{- if gt (len $name) 40 -}}
{{- printf "%s-%s" ($name | trunc 31 | trimSuffix "-") (sha256sum $name | trunc 8) -}}
{{- else -}}
{{- $name -}}
{{- end -}}
{{- end }}

{{- define "probeaudit.fronts" -}}
extraction probing surface patching
{{- end }}

{{- define "probeaudit.selector" -}}
app.kubernetes.io/name: probeaudit
app.kubernetes.io/instance: {{ .root.Release.Name | quote }}
{{- with .component }}
app.kubernetes.io/component: {{ . }}
{{- end }}
{{- end }}

{{- define "probeaudit.metadata" -}}
name: {{ include "probeaudit.name" .root }}-{{ .component }}
namespace: {{ .root.Release.Namespace | quote }}
labels:
  {{- include "probeaudit.selector" . | nindent 2 }}
  app.kubernetes.io/version: {{ .root.Chart.AppVersion | quote }}
  app.kubernetes.io/managed-by: {{ .root.Release.Service }}
{{- end }}

{{/* A pod template, up to its volumes and containers. `part` is its section of the values. */}}
{{- define "probeaudit.pod" -}}
metadata:
  labels:
    {{- include "probeaudit.selector" . | nindent 4 }}
  {{- with .part.podAnnotations }}
  annotations: {{ toJson . }}
  {{- end }}
spec:
  # A Service called probeaudit-... would otherwise put PROBEAUDIT_ variables among the settings.
  enableServiceLinks: false
  automountServiceAccountToken: false
  # The pause container then reaps the processes that a Ray node leaves when it starts again.
  shareProcessNamespace: true
  terminationGracePeriodSeconds: {{ add (.drainSeconds | default 0) 20 }}
  securityContext:
    runAsNonRoot: true
    runAsUser: 10001
    runAsGroup: 10001
    fsGroup: 10001
    fsGroupChangePolicy: OnRootMismatch
    seccompProfile: { type: RuntimeDefault }
  {{- with .root.Values.image.pullSecrets }}
  imagePullSecrets:
    {{- range . }}
    - name: {{ quote . }}
    {{- end }}
  {{- end }}
  {{- range $field, $value := pick .part "nodeSelector" "tolerations" "affinity" "serviceAccountName" "runtimeClassName" }}
  {{- if $value }}
  {{ $field }}: {{ toJson $value }}
  {{- end }}
  {{- end }}
{{- end }}

{{- define "probeaudit.confined" -}}
imagePullPolicy: {{ .Values.image.pullPolicy }}
securityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities: { drop: [ALL] }
{{- end }}

{{- define "probeaudit.cpuImage" -}}
{{ required "Set image.cpu to an image that you built from docker/Dockerfile." .Values.image.cpu | quote }}
{{- end }}

{{/* /live is away for some seconds whenever a front or a node joins a new head. */}}
{{- define "probeaudit.probes" -}}
startupProbe:
  httpGet: { path: /live, port: monitor }
  periodSeconds: 2
  timeoutSeconds: 5
  failureThreshold: 150
livenessProbe:
  httpGet: { path: /live, port: monitor }
  periodSeconds: 10
  timeoutSeconds: 10
  failureThreshold: 9
readinessProbe:
  httpGet: { path: /ready, port: monitor }
  periodSeconds: 5
  timeoutSeconds: 5
{{- end }}

{{- define "probeaudit.rayVolumes" -}}
- name: tmp
  emptyDir: {}
- name: shm
  emptyDir: { medium: Memory }
{{- end }}

{{- define "probeaudit.rayMounts" -}}
- { name: tmp, mountPath: /tmp }
- { name: shm, mountPath: /dev/shm }
{{- end }}
