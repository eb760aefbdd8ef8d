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
  minimumAge: 72h
  expedite:
    upTo: 1.4.3
    until: "2030-01-05T00:00:00Z"
    reason: a security fix
