apiVersion: policy.open-cluster-management.io/v1beta1
kind: OperatorPolicy
metadata:
  name: acorn
  namespace: policies
spec:
  remediationAction: enforce
  complianceType: musthave
  upgradeApproval: Automatic
  versionRange: "1.x"
  subscription:
    name: acorn
    namespace: operators
    channel: stable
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
  versionRange: "1.0.x"
  subscription:
    name: birch
    namespace: operators
    channel: stable
    source: lab
    sourceNamespace: olm
