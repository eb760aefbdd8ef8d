{{- /* A template, not a file in crds/, because Helm never updates those. */}}
{{- if .Values.crds.install }}
{{- $crd := .Files.Get "files/crd.yaml" | fromYaml }}
{{- /* Deleting the CRD would delete every policy. */}}
{{- $keep := dict "helm.sh/resource-policy" "keep" "argocd.argoproj.io/sync-options" "Delete=false,Prune=false" }}
{{- $annotations := merge $keep ($crd.metadata.annotations | default dict) -}}
apiVersion: {{ $crd.apiVersion }}
kind: {{ $crd.kind }}
{{ include "plangate.metadata" (dict "root" . "name" $crd.metadata.name "clusterScoped" true "labels" $crd.metadata.labels "annotations" $annotations) }}
spec: {{- toYaml $crd.spec | nindent 2 }}
{{- end }}
