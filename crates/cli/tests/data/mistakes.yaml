apiVersion: policy.open-cluster-management.io/v1beta1
kind: OperatorPolicy
metadata:
  name: acorn
  namespace: policies
spec:
  remediationAction: enforce
  complianceType: musthave
  upgradeApproval: automatic
  versionRange: 1.10
  subscription:
    name: acorn
    namespace: operators
    chanel: stable
    source: lab
    sourceNamespace: olm
---
apiVersion: policy.open-cluster-management.io/v1beta1
kind: OperatorPolicy
metadata:
  name: birch
  namespace: policies
spec:
  remediationAction: enforce
  complianceType: musthave
  upgradeApproval: Automatic
  versionRange: "1.x"
  subscription:
    name: birch
    namespace: operators
    channel: 'stable-{{ fromClusterClaim "release" }}'
    source: lab
    sourceNamespace: olm
