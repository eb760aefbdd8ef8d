apiVersion: policy.open-cluster-management.io/v1beta1
kind: OperatorPolicy
metadata:
  name: acorn
  namespace: plangate
spec:
  remediationAction: enforce
  complianceType: musthave
  upgradeApproval: Automatic
  subscription:
    name: acorn
    namespace: operators
    channel: stable
    source: example-catalog
    sourceNamespace: olm
  versions:
    - acorn.v1.0.0
