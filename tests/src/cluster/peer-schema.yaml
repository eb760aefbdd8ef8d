# A stand-in for the schema of config-policy-controller's CRD: it keeps and defaults the same fields,
# and validates nothing but their types. The API server drops every other field, so all of plangate's.
type: object
properties:
  spec:
    type: object
    properties:
      complianceType: &text {type: string}
      severity: *text
      upgradeApproval: *text
      remediationAction: {type: string, default: inform}
      versions: &texts {type: array, items: *text}
      subscription: &anything {type: object, x-kubernetes-preserve-unknown-fields: true}
      operatorGroup: *anything
      removalBehavior:
        type: object
        default: {}
        properties:
          subscriptions: &delete {type: string, default: Delete}
          clusterServiceVersions: *delete
          customResourceDefinitions: {type: string, default: Keep}
          operatorGroups: {type: string, default: DeleteIfUnused}
      complianceConfig:
        type: object
        default: {}
        properties:
          upgradesAvailable: &compliant {type: string, default: Compliant}
          minorChannelUpgradeAvailable: *compliant
          deprecationsPresent: *compliant
          catalogSourceUnhealthy: *compliant
          deploymentsUnavailable: {type: string, default: NonCompliant}
  status:
    type: object
    properties:
      compliant: *text
      observedGeneration: &number {type: integer}
      overlappingPolicies: *texts
      resolvedSubscriptionLabel: *text
      subscriptionInterventionTime: *text
      conditions:
        type: array
        x-kubernetes-list-type: map
        x-kubernetes-list-map-keys: [type]
        items:
          type: object
          required: [type]
          properties:
            type: *text
            status: *text
            reason: *text
            message: *text
            lastTransitionTime: *text
            observedGeneration: *number
      history:
        type: array
        items: {type: object, properties: {lastTimestamp: *text, message: *text}}
      relatedObjects:
        type: array
        items:
          type: object
          properties:
            compliant: *text
            reason: *text
            properties: {type: object, properties: {uid: *text, createdByPolicy: {type: boolean}}}
            object:
              type: object
              properties:
                apiVersion: *text
                kind: *text
                metadata: {type: object, properties: {name: *text, namespace: *text}}
