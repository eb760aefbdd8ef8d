{{- if .Values.networkPolicy.enabled -}}
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
{{ include "plangate.metadata" (dict "root" .) }}
spec:
  podSelector:
    matchLabels: {{- include "plangate.selector" . | nindent 6 }}
  policyTypes: [Ingress, Egress]
  # The kubelet's probes come from the pod's own node, which a NetworkPolicy always admits.
  ingress:
    - ports:
        - {protocol: TCP, port: 8383}
      {{- with .Values.networkPolicy.metricsFrom }}
      from: {{- toYaml . | nindent 8 }}
      {{- end }}
  egress:
    - ports:
        {{- range .Values.networkPolicy.apiServerPorts }}
        - {protocol: TCP, port: {{ int . }}}
        {{- end }}
      {{- with .Values.networkPolicy.apiServerTo }}
      to: {{- toYaml . | nindent 8 }}
      {{- end }}
    # Some clusters give the API server's address as a name. OpenShift's DNS pods listen on 5353.
    - ports:
        - {protocol: UDP, port: 53}
        - {protocol: TCP, port: 53}
        - {protocol: UDP, port: 5353}
        - {protocol: TCP, port: 5353}
{{- end }}
