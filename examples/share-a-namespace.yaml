apiVersion: policy.open-cluster-management.io/v1beta1
kind: OperatorPolicy
metadata:
  name: cedar
  namespace: plangate
spec:
  remediationAction: enforce
  complianceType: musthave
  upgradeApproval: Automatic
  subscription:
    name: cedar
    namespace: operators
    channel: stable
    source: example-catalog
    sourceNamespace: olm
  sharedPlans: Split
  dependencies: Follow
  neighbors: AllowAutomatic
