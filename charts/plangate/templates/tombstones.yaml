{{- /* Only the cluster-version operator understands a tombstone. Helm would try to create the object. */}}
{{- if not (include "plangate.live" .) }}
{{- range .Values.releasePayload.retired }}
---
apiVersion: {{ quote .apiVersion }}
kind: {{ quote .kind }}
{{ include "plangate.metadata" (dict "root" $ "name" .name "namespace" .namespace "clusterScoped" (not .namespace) "annotations" (dict "release.openshift.io/delete" "true")) }}
{{- end }}
{{- end }}
