apiVersion: policy.open-cluster-management.io/v1beta1
kind: OperatorPolicy
metadata:
  name: birch
  namespace: policies
spec:
  remediationAction: enforce
  complianceType: musthave
  upgradeApproval: Automatic
  versionRange: "1.1.x"
  subscription:
    name: birch
    namespace: operators
    channel: stable
    source: lab
    sourceNamespace: olm
  upgradeWindows:
    - {days: [Sat, Sun], start: "22:00", duration: 4h, timeZone: Europe/Berlin}
