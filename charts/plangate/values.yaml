image:
  # No image is published: build one with `make image` and push it to your own registry.
  repository: registry.example.com/plangate
  # Empty means the chart's appVersion.
  tag: ""
  # "sha256:...". Wins over the tag; mirrored registries often serve by digest only.
  digest: ""
  pullPolicy: IfNotPresent
# Such as [{name: my-registry}].
imagePullSecrets: []

crds:
  # The OperatorPolicy CRD: updated by `helm upgrade`, kept by `helm uninstall`.
  # Turn it off where something else owns that CRD, and then list policyNamespaces.
  install: true

# Namespaces whose OperatorPolicies count. Empty means all. A policy elsewhere does nothing and says so in its status.
policyNamespaces: []

admissionPolicy:
  # Lets a user write an OperatorPolicy only if that user could do the same by hand, and edit plangate's annotations on
  # a Subscription only with the right to approve plans. In a Namespace labelled plangate/guarded=true, it lets only
  # plangate approve. Needs Kubernetes 1.30.
  # Turning it off requires policyNamespaces.
  enabled: true
  # User names that may write any policy. The default delivers policies from an Open Cluster Management hub.
  trustedWriters:
    - system:serviceaccount:open-cluster-management-agent-addon:governance-policy-framework-sa

# OperatorPolicies to manage with this release. An upgrade deletes those that are no longer listed; uninstalling keeps them.
# - name: cert-manager
#   namespace: plangate    # default: the release's
#   labels: {}
#   annotations: {}
#   spec:
#     remediationAction: enforce
#     complianceType: musthave
#     upgradeApproval: Automatic
#     versionRange: "1.14.x"
#     subscription: {name: cert-manager, namespace: operators}
policies: []

# What templates in policies may read, cluster-wide. Each rule grants list and watch.
templateLookups:
  # ConfigMaps, Nodes and ClusterClaims.
  defaults: true
  # Such as [{apiGroups: [config.openshift.io], resources: [clusterversions]}].
  # Whoever may write a templated policy can read what is granted here, so think twice about Secrets.
  extraRules: []

# What plangate may read to check an upgrade before it approves it.
upgradeChecks:
  # The namespaces of your CatalogSources, such as [openshift-marketplace]. plangate may get
  # ConfigMaps there, since OLM unpacks bundles into them. With none, it may get them anywhere.
  catalogNamespaces: []
  # The operators' own kinds that it may list, to find objects that a new schema would reject.
  # Such as [{apiGroups: [cert-manager.io], resources: ["*"]}].
  existingObjects: []

# Where an operator goes when neither its policy nor its catalog names a namespace.
defaultOperatorNamespace: ""
# How many upgrade plans may be under way in the cluster at once. A failed one counts until it is recovered. 0 means any number.
maxConcurrentUpgrades: 0
# Entries kept in each policy's status.history.
statusHistoryLength: 10

log:
  # error, warn, info, debug or trace.
  level: info
  # json or console.
  encoder: json

# One replica leads; the others keep warm caches and take over.
replicas: 2
leaderElection:
  # The longest that a dead leader delays approvals.
  leaseDuration: 15s
podDisruptionBudget:
  # Rendered only with two or more replicas, so that it never blocks a node drain.
  enabled: true

# Memory grows with the number of policies: see "Sizing" in docs/operations.md.
# There is no CPU limit, because throttling would delay lease renewals.
resources:
  requests:
    cpu: 10m
    memory: 64Mi
  limits:
    memory: 512Mi

# No user is fixed: OpenShift assigns one, and elsewhere the image's own (65532) applies.
podSecurityContext:
  runAsNonRoot: true
  seccompProfile:
    type: RuntimeDefault
securityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities:
    drop: [ALL]

# Replicas prefer different values of each of these node labels.
spreadAcross:
  - kubernetes.io/hostname
  - topology.kubernetes.io/zone
nodeSelector:
  kubernetes.io/os: linux
tolerations: []
affinity: {}
priorityClassName: ""
podLabels: {}
podAnnotations: {}
# Extra environment variables, such as [{name: HTTPS_PROXY, value: "http://proxy.example.com:3128"}].
env: []

# Added to every object.
commonLabels: {}
commonAnnotations: {}

# Needs the Prometheus Operator's CRDs.
serviceMonitor:
  enabled: false
  interval: 30s
  # Whatever your Prometheus selects ServiceMonitors by.
  labels: {}

# Needs the Prometheus Operator's CRDs. docs/operations.md gives each alert's remedy.
prometheusRule:
  enabled: false
  # How long an operator may wait, other than on purpose, before PlangateHeldTooLong fires.
  heldTooLongMinutes: 60
  # Whatever your Prometheus selects PrometheusRules by.
  labels: {}

# A ConfigMap for Grafana's dashboard sidecar.
grafanaDashboard:
  enabled: false
  # Empty means the release's.
  namespace: ""
  labels:
    grafana_dashboard: "1"

# Admits only scrapes, and lets only API server and DNS traffic out.
networkPolicy:
  enabled: false
  # NetworkPolicy peers that may scrape. Empty means any.
  metricsFrom: []
  # NetworkPolicy peers that are the API server. Empty means any address on these ports.
  apiServerTo: []
  apiServerPorts: [443, 6443]

# For manifests that `helm template` renders for OpenShift's cluster-version operator.
releasePayload:
  # Cluster profiles, such as self-managed-high-availability.
  # Every manifest gets include.release.openshift.io/<profile>: "true".
  profiles: []
  # Objects that an earlier payload held, rendered as tombstones. Needs a profile. A live install leaves them out.
  # - {apiVersion: apps/v1, kind: Deployment, namespace: plangate, name: old-approver}
  retired: []
