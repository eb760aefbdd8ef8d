apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  labels:
    policy.open-cluster-management.io/policy-type: template
  name: operatorpolicies.policy.open-cluster-management.io
spec:
  group: policy.open-cluster-management.io
  names:
    kind: OperatorPolicy
    plural: operatorpolicies
    shortNames:
    - oppol
    singular: operatorpolicy
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .status.package
      name: Package
      type: string
    - jsonPath: .status.compliant
      name: Compliant
      type: string
    - jsonPath: .status.installedCSV
      name: Installed
      type: string
    - jsonPath: .status.pendingCSV
      name: Pending
      type: string
    - jsonPath: .status.holds[0].reason
      name: Waiting
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    - jsonPath: .status.holds[0].message
      name: Why
      priority: 1
      type: string
    name: v1beta1
    schema:
      openAPIV3Schema:
        description: OperatorPolicy installs or removes one OLM operator, and says which of its InstallPlans may be approved.
        properties:
          spec:
            description: 'One operator: whether it must be there, and which of its versions may be installed, and when.'
            properties:
              after:
                description: The policies whose operators go first, each as name or namespace/name. An upgrade waits while one of them is unhealthy, upgrading or soaking, or has an allowed upgrade to take.
                items:
                  type: string
                maxItems: 64
                type: array
              complianceConfig:
                default:
                  catalogSourceUnhealthy: Compliant
                  deploymentsUnavailable: NonCompliant
                  deprecationsPresent: Compliant
                  minorChannelUpgradeAvailable: Compliant
                  upgradesAvailable: Compliant
                description: Whether each of these situations makes the policy NonCompliant.
                properties:
                  catalogSourceUnhealthy:
                    default: Compliant
                    description: The verdict when the CatalogSource is missing or unhealthy.
                    enum:
                    - Compliant
                    - NonCompliant
                    type: string
                  deploymentsUnavailable:
                    default: NonCompliant
                    description: The verdict when one of the operator's Deployments is missing or unavailable.
                    enum:
                    - Compliant
                    - NonCompliant
                    type: string
                  deprecationsPresent:
                    default: Compliant
                    description: The verdict when the package, the channel or the installed version is deprecated.
                    enum:
                    - Compliant
                    - NonCompliant
                    type: string
                  minorChannelUpgradeAvailable:
                    default: Compliant
                    description: The verdict when the catalog has a channel for a newer minor release.
                    enum:
                    - Compliant
                    - NonCompliant
                    type: string
                  upgradesAvailable:
                    default: Compliant
                    description: The verdict when an InstallPlan waits for approval, or OLM offers no way to an allowed upgrade.
                    enum:
                    - Compliant
                    - NonCompliant
                    type: string
                type: object
              complianceType:
                description: Whether the operator must be installed (musthave) or absent (mustnothave).
                enum:
                - musthave
                - mustnothave
                type: string
              dependencies:
                description: 'What this policy allows of the operator''s dependencies, where they have no policy of their own and nobody subscribed to them by hand. Required (the default): their first install, and upgrades that come in one plan with the operator. Follow: their other upgrades too. None: nothing.'
                enum:
                - None
                - Required
                - Follow
                type: string
              expedite:
                description: Lets an urgent fix skip minimumAge, upgradeWindows, after, soak and the wait for a turn. It allows no version, and lifts no check, review or pause.
                properties:
                  reason:
                    description: Why. It goes into the history.
                    type: string
                  until:
                    description: When the urgency ends, such as "2030-01-05T00:00:00Z".
                    type: string
                  upTo:
                    description: The version with the fix, such as 1.4.3. Every step up to it is urgent.
                    type: string
                required:
                - until
                - upTo
                type: object
              minimumAge:
                description: How long this cluster's catalog must have listed an upgrade before it is approved, such as 72h or 3d.
                pattern: ^([0-9]+(\.[0-9]+)?[wdhms])+$
                type: string
              neighbors:
                description: One Manual Subscription makes OLM ask for approval for its whole namespace. AllowAutomatic approves the operators here that have no policy and whose own Subscription is Automatic. Hold (the default) holds them while any policy restricts this namespace.
                enum:
                - Hold
                - AllowAutomatic
                type: string
              operatorGroup:
                description: 'The OperatorGroup to keep: name (required), namespace, targetNamespaces, selector, serviceAccountName, staticProvidedAPIs and upgradeStrategy. Without it, any one OperatorGroup will do, and a namespace that has none gets one for all namespaces. Values may be Go templates.'
                type: object
                x-kubernetes-preserve-unknown-fields: true
              parts:
                description: The packages that this operator installs by creating Subscriptions that it owns, such as odf-*. Each entry is a name, in which * stands for any text. They count as its dependencies; other owned Subscriptions do not.
                items:
                  pattern: ^[A-Za-z0-9*._-]{1,253}$
                  type: string
                maxItems: 256
                type: array
              recover:
                description: The way out of a failed upgrade. The ClusterServiceVersion from is refused from now on. Where it has failed, plangate deletes it and puts to in its place, if the version rules allow that. CRDs and their objects stay.
                properties:
                  from:
                    description: The one that has failed, such as etcd.v1.5.0.
                    type: string
                  to:
                    description: The one that it was replacing, which then runs again; or another of the channel, which is installed afresh.
                    type: string
                required:
                - from
                - to
                type: object
              remediationAction:
                default: inform
                description: 'With enforce, plangate makes the cluster match this policy and approves the InstallPlans that it allows. With inform it only reports: the policy neither allows nor blocks anything.'
                enum:
                - inform
                - Inform
                - enforce
                - Enforce
                type: string
              removalBehavior:
                default:
                  clusterServiceVersions: Delete
                  customResourceDefinitions: Keep
                  operatorGroups: DeleteIfUnused
                  subscriptions: Delete
                description: What an enforced mustnothave policy deletes. Deleting a policy never uninstalls anything.
                properties:
                  clusterServiceVersions:
                    default: Delete
                    description: Whether to delete the ClusterServiceVersion, which stops the operator.
                    enum:
                    - Keep
                    - Delete
                    type: string
                  customResourceDefinitions:
                    default: Keep
                    description: Whether to delete the operator's CRDs, and with them every object of those kinds. CRDs that another installation uses are kept.
                    enum:
                    - Keep
                    - Delete
                    type: string
                  operatorGroups:
                    default: DeleteIfUnused
                    description: DeleteIfUnused deletes the OperatorGroup unless another operator or an owner still needs it.
                    enum:
                    - Keep
                    - DeleteIfUnused
                    type: string
                  subscriptions:
                    default: Delete
                    description: Whether to delete the Subscription.
                    enum:
                    - Keep
                    - Delete
                    type: string
                type: object
              review:
                description: The classes of change that a person must see first. An upgrade that has one is held until its ClusterServiceVersion is in reviewed. SensitivePermissions and CRDVersions hold few.
                items:
                  description: A class of change that an upgrade can make.
                  enum:
                  - SensitivePermissions
                  - Permissions
                  - CRDVersions
                  - CRDSchemas
                  - Webhooks
                  type: string
                maxItems: 16
                type: array
              reviewed:
                description: The ClusterServiceVersions whose changes a person has accepted, such as etcd.v1.5.0. This allows no version by itself.
                items:
                  type: string
                maxItems: 4096
                type: array
              severity:
                description: How much a violation matters. It is only a label on the compliance metric.
                enum:
                - low
                - Low
                - medium
                - Medium
                - high
                - High
                - critical
                - Critical
                type: string
              sharedPlans:
                description: What to do when OLM puts an allowed CSV into one InstallPlan with a held one. Wait holds both. Split creates and approves a plan with the allowed part alone, if every requirement is then still met. The default is Wait, and under mustnothave it is Split.
                enum:
                - Wait
                - Split
                type: string
              soak:
                description: How long the installed version must have been healthy before the next upgrade, such as 30m.
                pattern: ^([0-9]+(\.[0-9]+)?[wdhms])+$
                type: string
              subscription:
                description: 'The Subscription to keep: name (the package; required), namespace, channel, source, sourceNamespace, startingCSV and config. What is left out comes from the catalog when the Subscription is created. installPlanApproval may not be set: plangate manages it. Values may be Go templates.'
                type: object
                x-kubernetes-preserve-unknown-fields: true
              upgradeApproval:
                description: Automatic approves upgrades to allowed versions; None approves no upgrade. A first install of an allowed version is approved either way.
                enum:
                - None
                - Automatic
                type: string
              upgradeWindows:
                description: Upgrades are approved only while one of these windows is open. With none, at any time.
                items:
                  description: A time of the week in which upgrades may be approved.
                  properties:
                    days:
                      description: The days on which the window opens, such as Sat or saturday. With none, every day.
                      items:
                        pattern: ^(?i:mon(day)?|tue(s|sday)?|wed(nesday)?|thu(r|rs|rsday)?|fri(day)?|sat(urday)?|sun(day)?)$
                        type: string
                      type: array
                    duration:
                      description: How long it stays open, such as 4h or 90m. It may cross midnight.
                      pattern: ^([0-9]+(\.[0-9]+)?[wdhms])+$
                      type: string
                    start:
                      description: When it opens, on the 24-hour clock, such as "22:00".
                      pattern: ^([01]?[0-9]|2[0-3]):[0-5][0-9]$
                      type: string
                    timeZone:
                      description: An IANA time zone, such as Europe/Berlin. The default is UTC.
                      type: string
                  required:
                  - duration
                  - start
                  type: object
                maxItems: 64
                type: array
              versionRange:
                description: 'Versions that are allowed besides those in versions, such as ">=1.4 <1.7 !=1.5.2" or "1.4.x". It tests the bundle''s version, not its name. A bound without a suffix ignores suffixes: 4.14.3-rhodf is in 4.14.x.'
                type: string
              versions:
                description: The ClusterServiceVersions that may be installed, by name, such as etcd.v1.4.2. An entry may be a comma-separated list or a Go template, and * allows any. subscription.startingCSV is allowed too. With neither versions nor versionRange, any version is allowed. Under mustnothave, the versions to delete.
                items:
                  type: string
                type: array
            required:
            - complianceType
            - subscription
            - upgradeApproval
            type: object
          status:
            description: What plangate last found.
            properties:
              compliant:
                description: Whether the cluster is as the policy wants it.
                enum:
                - Compliant
                - NonCompliant
                - Pending
                - Terminating
                type: string
              conditions:
                description: One condition for each thing that is checked, sorted by type.
                items:
                  description: One aspect of the policy's state.
                  properties:
                    lastTransitionTime:
                      description: When the status last changed.
                      format: date-time
                      type: string
                    message:
                      description: The finding in full.
                      maxLength: 32768
                      type: string
                    observedGeneration:
                      description: Not set; see status.observedGeneration.
                      format: int64
                      type: integer
                    reason:
                      description: The finding in one word.
                      maxLength: 1024
                      minLength: 1
                      pattern: ^[A-Za-z]([A-Za-z0-9_,:]*[A-Za-z0-9_])?$
                      type: string
                    status:
                      description: True, False or Unknown.
                      enum:
                      - 'True'
                      - 'False'
                      - Unknown
                      type: string
                    type:
                      description: What was checked.
                      type: string
                  required:
                  - lastTransitionTime
                  - message
                  - reason
                  - status
                  - type
                  type: object
                type: array
                x-kubernetes-list-map-keys:
                - type
                x-kubernetes-list-type: map
              history:
                description: Recent compliance messages, newest first.
                items:
                  description: A compliance message and its time.
                  properties:
                    lastTimestamp:
                      description: When it was recorded, to the microsecond.
                      format: date-time
                      type: string
                    message:
                      description: The message of the Compliant condition at that time.
                      type: string
                  type: object
                type: array
              holds:
                description: 'Why the operator waits: its own CSV first, then the held CSVs that share its InstallPlan.'
                items:
                  description: One reason for which a ClusterServiceVersion is not being installed.
                  properties:
                    csv:
                      description: The ClusterServiceVersion that waits. Absent when OLM has not chosen one.
                      type: string
                    message:
                      description: The cause in full, with the policy behind it.
                      type: string
                    reason:
                      description: The cause in one word.
                      type: string
                    remedy:
                      description: What would release it.
                      type: string
                    until:
                      description: When the hold ends by itself.
                      format: date-time
                      type: string
                  required:
                  - message
                  - reason
                  - remedy
                  type: object
                type: array
              installedCSV:
                description: The ClusterServiceVersion that is installed.
                type: string
              observedGeneration:
                description: The generation of the policy that this status is about.
                format: int64
                type: integer
              overlappingPolicies:
                description: 'When several enforced policies name one operator: all of them, as name.namespace.'
                items:
                  type: string
                type: array
              package:
                description: The operator's package.
                type: string
              pendingCSV:
                description: The ClusterServiceVersion that OLM wants to install next.
                type: string
              relatedObjects:
                description: The objects that were checked, sorted by kind and name.
                items:
                  description: An object that was checked.
                  properties:
                    compliant:
                      description: Compliant, NonCompliant or Inapplicable. Absent for an object that removalBehavior keeps.
                      type: string
                    object:
                      description: Which object. The name - stands for one that does not exist.
                      properties:
                        apiVersion:
                          description: The object's API group and version.
                          type: string
                        kind:
                          description: The object's kind.
                          type: string
                        metadata:
                          description: The object's name and namespace.
                          properties:
                            name:
                              description: The object's name.
                              type: string
                            namespace:
                              description: The object's namespace, if it has one.
                              type: string
                          type: object
                      type: object
                    properties:
                      description: More about an object that exists.
                      properties:
                        createdByPolicy:
                          description: Whether this policy created the object.
                          type: boolean
                        uid:
                          description: The object's UID.
                          type: string
                      type: object
                    reason:
                      description: What was found.
                      type: string
                  type: object
                type: array
              resolvedSubscriptionLabel:
                description: 'OLM''s key for this installation: package.namespace, cut to 63 characters.'
                type: string
              subscriptionInterventionTime:
                description: When plangate will reconnect the Subscription to a CSV that OLM finds unreferenced.
                format: date-time
                type: string
              watchMarker:
                description: A random value. Before an approval, plangate writes one and waits to see it, to be sure that it has seen every earlier change to any policy.
                type: string
            type: object
        required:
        - spec
        title: OperatorPolicy
        type: object
    served: true
    storage: true
    subresources:
      status: {}
