# An invented upgrade that waits for a review, with the objects that its checks read.
apiVersion: policy.open-cluster-management.io/v1beta1
kind: OperatorPolicy
metadata: {name: acorn, namespace: plangate}
spec:
  remediationAction: enforce
  complianceType: musthave
  upgradeApproval: Automatic
  subscription: {name: acorn, namespace: operators}
  review: [SensitivePermissions, CRDVersions]
---
apiVersion: operators.coreos.com/v1alpha1
kind: Subscription
metadata: {name: acorn, namespace: operators}
spec: {name: acorn, channel: stable, source: example-catalog, sourceNamespace: olm, installPlanApproval: Manual}
status:
  state: UpgradePending
  installedCSV: acorn.v1.0.0
  currentCSV: acorn.v1.1.0
  installPlanRef: {name: install-x7k2p, namespace: operators}
---
apiVersion: operators.coreos.com/v1alpha1
kind: ClusterServiceVersion
metadata:
  name: acorn.v1.0.0
  namespace: operators
  annotations:
    operatorframework.io/properties: >-
      {"properties": [{"type": "olm.package", "value": {"packageName": "acorn", "version": "1.0.0"}}]}
spec: {version: 1.0.0}
status: {phase: Succeeded}
---
apiVersion: operators.coreos.com/v2
kind: OperatorCondition
metadata: {name: acorn.v1.0.0, namespace: operators}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: databases.acorn.example.com}
spec:
  group: acorn.example.com
  names: {kind: Database, plural: databases}
  scope: Namespaced
  versions: [{name: v1alpha1, served: true}, {name: v1, served: true, storage: true}]
---
apiVersion: operators.coreos.com/v1alpha1
kind: InstallPlan
metadata: {name: install-x7k2p, namespace: operators, creationTimestamp: "2026-01-01T00:00:00Z"}
spec: {approval: Manual, approved: false, generation: 2}
status:
  phase: RequiresApproval
  plan:
  - resolving: acorn.v1.1.0
    resource:
      kind: ClusterServiceVersion
      name: acorn.v1.1.0
      sourceName: example-catalog
      sourceNamespace: olm
      manifest: >-
        {"kind": "ConfigMap", "name": "acorn-bundle", "namespace": "olm",
        "catalogSourceName": "example-catalog", "catalogSourceNamespace": "olm", "properties":
        "{\"properties\": [{\"type\": \"olm.package\", \"value\": {\"packageName\": \"acorn\", \"version\": \"1.1.0\"}}]}"}
---
apiVersion: v1
kind: ConfigMap
metadata: {name: acorn-bundle, namespace: olm}
data:
  csv.yaml: |
    kind: ClusterServiceVersion
    metadata: {name: acorn.v1.1.0}
    spec:
      install:
        spec:
          clusterPermissions:
          - serviceAccountName: acorn
            rules: [{apiGroups: [""], resources: [secrets], verbs: [get, list]}]
  crd.yaml: |
    kind: CustomResourceDefinition
    metadata: {name: databases.acorn.example.com}
    spec:
      group: acorn.example.com
      names: {kind: Database, plural: databases}
      scope: Namespaced
      versions: [{name: v1alpha1, served: false}, {name: v1, served: true, storage: true}]
