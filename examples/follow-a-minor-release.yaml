apiVersion: policy.open-cluster-management.io/v1beta1
kind: OperatorPolicy
metadata:
  name: birch
  namespace: plangate
spec:
  remediationAction: enforce
  complianceType: musthave
  upgradeApproval: Automatic
  subscription:
    name: birch
    namespace: operators
    channel: stable
    source: example-catalog
    sourceNamespace: olm
  versionRange: "1.4.x !=1.4.2"
