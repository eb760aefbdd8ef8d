{{- $image := .Values.image }}
{{- $version := empty $image.digest | ternary (print ":" ($image.tag | default .Chart.AppVersion)) (print "@" $image.digest) -}}
apiVersion: apps/v1
kind: Deployment
{{ include "plangate.metadata" (dict "root" .) }}
spec:
  replicas: {{ int .Values.replicas }}
  selector:
    matchLabels: {{- include "plangate.selector" . | nindent 6 }}
  strategy:
    # An old pod goes only once a new one has warm caches.
    rollingUpdate: {maxSurge: 1, maxUnavailable: 0}
  template:
    metadata:
      labels: {{- merge (include "plangate.labels" . | fromYaml) .Values.podLabels .Values.commonLabels | toYaml | nindent 8 }}
      {{- with .Values.podAnnotations }}
      annotations: {{- toYaml . | nindent 8 }}
      {{- end }}
    spec:
      serviceAccountName: plangate
      enableServiceLinks: false
      securityContext: {{- toYaml .Values.podSecurityContext | nindent 8 }}
      containers:
        - name: plangate
          image: {{ print $image.repository $version | quote }}
          imagePullPolicy: {{ $image.pullPolicy }}
          args:
            - run
            - --leader-elect=true
            - --leader-election-lease-duration={{ .Values.leaderElection.leaseDuration }}
            - --metrics-bind-address=:8383
            - --health-probe-bind-address=:8081
            - --log-level={{ .Values.log.level }}
            - --log-encoder={{ .Values.log.encoder }}
            - --operator-policy-status-history-length={{ int .Values.statusHistoryLength }}
            {{- with int .Values.maxConcurrentUpgrades }}
            - --max-concurrent-upgrades={{ . }}
            {{- end }}
            {{- with .Values.policyNamespaces }}
            - --policy-namespaces={{ join "," . }}
            {{- end }}
            {{- with .Values.defaultOperatorNamespace }}
            - --operator-policy-default-namespace={{ . }}
            {{- end }}
          {{- with .Values.env }}
          env: {{- toYaml . | nindent 12 }}
          {{- end }}
          ports:
            - {name: metrics, containerPort: 8383}
            - {name: probes, containerPort: 8081}
          readinessProbe:
            httpGet: {path: /readyz, port: probes}
            periodSeconds: 5
            timeoutSeconds: 3
          livenessProbe:
            httpGet: {path: /healthz, port: probes}
            periodSeconds: 10
            timeoutSeconds: 5
            failureThreshold: 6
          resources: {{- toYaml .Values.resources | nindent 12 }}
          securityContext: {{- toYaml .Values.securityContext | nindent 12 }}
          terminationMessagePolicy: FallbackToLogsOnError
      {{- with .Values.spreadAcross }}
      topologySpreadConstraints:
        {{- range . }}
        - topologyKey: {{ quote . }}
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: {{- include "plangate.selector" $ | nindent 14 }}
        {{- end }}
      {{- end }}
      {{- range $field, $value := pick .Values "affinity" "imagePullSecrets" "nodeSelector" "priorityClassName" "tolerations" }}
      {{- if $value }}
      {{- dict $field $value | toYaml | nindent 6 }}
      {{- end }}
      {{- end }}
{{- if and .Values.podDisruptionBudget.enabled (gt (int .Values.replicas) 1) }}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
{{ include "plangate.metadata" (dict "root" .) }}
spec:
  maxUnavailable: 1
  {{- if semverCompare ">=1.27.0-0" .Capabilities.KubeVersion.Version }}
  # Pods that wait for OLM's CRDs are not ready, and must not block a node drain.
  unhealthyPodEvictionPolicy: AlwaysAllow
  {{- end }}
  selector:
    matchLabels: {{- include "plangate.selector" . | nindent 6 }}
{{- end }}
