apiVersion: policy.open-cluster-management.io/v1beta1
kind: OperatorPolicy
metadata:
  name: maple
  namespace: plangate
spec:
  remediationAction: enforce
  complianceType: musthave
  upgradeApproval: Automatic
  subscription:
    name: maple
    namespace: operators
    channel: stable
    source: example-catalog
    sourceNamespace: olm
  review: [SensitivePermissions, CRDVersions]
