{{/* A cluster runs one plangate, so objects have fixed names and a second release is refused as a conflict. */}}

{{- define "plangate.selector" -}}
app.kubernetes.io/name: plangate
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end }}

{{- define "plangate.labels" -}}
{{ include "plangate.selector" . }}
app.kubernetes.io/version: {{ .Chart.AppVersion | replace "+" "_" | quote }}
app.kubernetes.io/managed-by: {{ .Release.Service }}
{{- end }}

{{/*
The metadata of every object, so that none misses the common labels or a cluster profile.
Takes root, and optionally name, namespace (or clusterScoped), labels and annotations.
*/}}
{{- define "plangate.metadata" -}}
{{- $values := .root.Values }}
{{- $labels := merge (include "plangate.labels" .root | fromYaml) (.labels | default dict) $values.commonLabels }}
{{- $annotations := merge dict (.annotations | default dict) $values.commonAnnotations }}
{{- range $values.releasePayload.profiles }}
{{- $_ := set $annotations (print "include.release.openshift.io/" .) "true" }}
{{- end -}}
metadata:
  name: {{ .name | default "plangate" | quote }}
  {{- if not .clusterScoped }}
  namespace: {{ .namespace | default .root.Release.Namespace | quote }}
  {{- end }}
  labels: {{- toYaml $labels | nindent 4 }}
  {{- with $annotations }}
  annotations: {{- toYaml . | nindent 4 }}
  {{- end }}
{{- end }}

{{/* Not empty when Helm talks to a cluster; empty under `helm template`, where look-ups find nothing. */}}
{{- define "plangate.live" -}}
{{ if lookup "v1" "Namespace" "" "kube-system" }}true{{ end }}
{{- end }}
