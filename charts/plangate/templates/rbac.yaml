apiVersion: v1
kind: ServiceAccount
{{ include "plangate.metadata" (dict "root" .) }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
{{ include "plangate.metadata" (dict "root" . "clusterScoped" true) }}
rules:
  # Read policies and report on them. plangate cannot change a policy's spec.
  - apiGroups: [policy.open-cluster-management.io]
    resources: [operatorpolicies]
    verbs: [list, watch]
  - apiGroups: [policy.open-cluster-management.io]
    resources: [operatorpolicies/status]
    verbs: [patch]
  # Install an operator, keep it as its policy says, and remove it for `mustnothave`.
  - apiGroups: [operators.coreos.com]
    resources: [subscriptions, operatorgroups]
    verbs: [list, watch, create, patch, delete]
  # Approve a plan (patch), split one (get, create), and have OLM replace an outdated one (delete).
  - apiGroups: [operators.coreos.com]
    resources: [installplans]
    verbs: [get, list, watch, create, patch, delete]
  # Point a Subscription at its CSV or a newer plan, give a split plan its steps, and wake the old CSV for `recover`.
  - apiGroups: [operators.coreos.com]
    resources: [subscriptions/status, installplans/status, clusterserviceversions/status]
    verbs: [patch]
  # See what is installed, and remove it for `mustnothave` or `recover`.
  - apiGroups: [operators.coreos.com]
    resources: [clusterserviceversions]
    verbs: [list, watch, delete]
  - apiGroups: [apiextensions.k8s.io]
    resources: [customresourcedefinitions]
    verbs: [list, watch, delete]
  # Report the health of catalogs and operators.
  - apiGroups: [operators.coreos.com]
    resources: [catalogsources]
    verbs: [list, watch]
  - apiGroups: [apps]
    resources: [deployments]
    verbs: [list, watch]
  # Read a package's channels, versions and defaults.
  - apiGroups: [packages.operators.coreos.com]
    resources: [packagemanifests]
    verbs: [list]
  # See the pause and the guard, and create an operator's namespace.
  - apiGroups: [""]
    resources: [namespaces]
    verbs: [list, watch, create]
  - apiGroups: [""]
    resources: [events]
    verbs: [create]
  # Compare an upgrade with what is installed, and ask the running operator whether it is upgradeable.
  - apiGroups: [operators.coreos.com]
    resources: [clusterserviceversions, operatorconditions]
    verbs: [get]
  - apiGroups: [apiextensions.k8s.io]
    resources: [customresourcedefinitions]
    verbs: [get]
  - apiGroups: [rbac.authorization.k8s.io]
    resources: [clusterroles, clusterrolebindings, roles, rolebindings]
    verbs: [get]
  {{- if not .Values.upgradeChecks.catalogNamespaces }}
  # Read an upgrade's bundle, which OLM unpacks beside its CatalogSource.
  - apiGroups: [""]
    resources: [configmaps]
    verbs: [get]
  {{- end }}
  {{- range .Values.upgradeChecks.existingObjects }}
  - apiGroups: {{ toJson .apiGroups }}
    resources: {{ toJson .resources }}
    verbs: [list]
  {{- end }}
  {{- if .Values.templateLookups.defaults }}
  # Look-ups in templates.
  - apiGroups: [""]
    resources: [configmaps, nodes]
    verbs: [list, watch]
  - apiGroups: [cluster.open-cluster-management.io]
    resources: [clusterclaims]
    verbs: [list, watch]
  {{- end }}
  {{- range .Values.templateLookups.extraRules }}
  - apiGroups: {{ toJson .apiGroups }}
    resources: {{ toJson .resources }}
    verbs: [list, watch]
  {{- end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
{{ include "plangate.metadata" (dict "root" .) }}
rules:
  # Leader election. RBAC cannot limit `create` to a name.
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: [create]
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    resourceNames: [plangate]
    verbs: [list, watch, update]
  # The history.
  - apiGroups: [""]
    resources: [configmaps]
    verbs: [list, create, patch]
{{- range list "ClusterRole" "Role" }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ . }}Binding
{{ include "plangate.metadata" (dict "root" $ "clusterScoped" (eq . "ClusterRole")) }}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: {{ . }}
  name: plangate
subjects:
  - kind: ServiceAccount
    name: plangate
    namespace: {{ $.Release.Namespace | quote }}
{{- end }}
{{- range uniq .Values.upgradeChecks.catalogNamespaces }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
{{ include "plangate.metadata" (dict "root" $ "name" "plangate-bundles" "namespace" .) }}
rules:
  - apiGroups: [""]
    resources: [configmaps]
    verbs: [get]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
{{ include "plangate.metadata" (dict "root" $ "name" "plangate-bundles" "namespace" .) }}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: plangate-bundles
subjects:
  - kind: ServiceAccount
    name: plangate
    namespace: {{ $.Release.Namespace | quote }}
{{- end }}
