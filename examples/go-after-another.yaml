apiVersion: policy.open-cluster-management.io/v1beta1
kind: OperatorPolicy
metadata:
  name: larch
  namespace: plangate
spec:
  remediationAction: enforce
  complianceType: musthave
  upgradeApproval: Automatic
  subscription:
    name: larch
    namespace: operators
    channel: stable
    source: example-catalog
    sourceNamespace: olm
  after: [acorn]
  soak: 30m
