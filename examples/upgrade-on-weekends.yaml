apiVersion: policy.open-cluster-management.io/v1beta1
kind: OperatorPolicy
metadata:
  name: hazel
  namespace: plangate
spec:
  remediationAction: enforce
  complianceType: musthave
  upgradeApproval: Automatic
  subscription:
    name: hazel
    namespace: operators
    channel: stable
    source: example-catalog
    sourceNamespace: olm
  upgradeWindows:
    - days: [Sat, Sun]
      start: "22:00"
      duration: 4h
      timeZone: Europe/Berlin
