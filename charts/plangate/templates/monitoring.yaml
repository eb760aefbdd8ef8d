apiVersion: v1
kind: Service
{{ include "plangate.metadata" (dict "root" .) }}
spec:
  # Each replica is scraped by itself, ready or not.
  clusterIP: None
  publishNotReadyAddresses: true
  selector: {{- include "plangate.selector" . | nindent 4 }}
  ports:
    - {name: metrics, port: 8383, targetPort: metrics}
{{- if .Values.serviceMonitor.enabled }}
---
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
{{ include "plangate.metadata" (dict "root" . "labels" .Values.serviceMonitor.labels) }}
spec:
  selector:
    matchLabels: {{- include "plangate.selector" . | nindent 6 }}
  endpoints:
    - port: metrics
      interval: {{ .Values.serviceMonitor.interval }}
{{- end }}
{{- if .Values.prometheusRule.enabled }}
---
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
{{ include "plangate.metadata" (dict "root" . "labels" .Values.prometheusRule.labels) }}
spec: {{- .Files.Get "files/alerts.yaml" | replace "HELD_TOO_LONG_MINUTES" (int .Values.prometheusRule.heldTooLongMinutes | toString) | trim | nindent 2 }}
{{- end }}
{{- if .Values.grafanaDashboard.enabled }}
---
apiVersion: v1
kind: ConfigMap
{{ include "plangate.metadata" (dict "root" . "name" "plangate-dashboard" "namespace" .Values.grafanaDashboard.namespace "labels" .Values.grafanaDashboard.labels) }}
data:
  plangate.json: | {{- .Files.Get "files/dashboard.json" | trim | nindent 4 }}
{{- end }}
