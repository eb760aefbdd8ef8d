apiVersion: v1
items:
- apiVersion: operators.coreos.com/v1alpha1
  kind: Subscription
  metadata:
    creationTimestamp: '2027-01-02T15:08:54Z'
    generation: 1
    labels:
      operators.coreos.com/cedar.workloads: ''
    name: cedar-sub
    namespace: workloads
    resourceVersion: '817'
    uid: e9a3d6df-c729-46ee-8bdd-6f8841f61ae9
  spec:
    channel: stable
    installPlanApproval: Manual
    name: cedar
    source: lab
    sourceNamespace: workloads
  status:
    catalogHealth:
    - catalogSourceRef:
        apiVersion: operators.coreos.com/v1alpha1
        kind: CatalogSource
        name: lab
        namespace: workloads
        resourceVersion: '283'
        uid: fc73b594-a90d-47c8-b043-8bdb910a0028
      healthy: true
      lastUpdated: '2027-01-02T15:09:03Z'
    conditions:
    - lastTransitionTime: '2027-01-02T15:09:03Z'
      message: all available catalogsources are healthy
      reason: AllCatalogSourcesHealthy
      status: 'False'
      type: CatalogSourcesUnhealthy
    - reason: UnpackingInProgress
      status: 'True'
      type: BundleUnpacking
    - message: 'constraints not satisfiable: @existing/workloads//cedar.v1.0.0, @existing/workloads//cedar.v1.1.0
        and lab/workloads/stable/cedar.v1.2.0 originate from package cedar, clusterserviceversion
        cedar.v1.0.0 exists and is not referenced by a subscription, subscription
        cedar-sub exists, subscription cedar-sub requires at least one of lab/workloads/stable/cedar.v1.2.0
        or @existing/workloads//cedar.v1.1.0'
      reason: ConstraintsNotSatisfiable
      status: 'True'
      type: ResolutionFailed
    - lastTransitionTime: '2027-01-02T15:10:41Z'
      message: 'error updating service: cedar-metrics: Service "cedar-metrics" is
        invalid: [spec.ports[0].port: Invalid value: 99999: must be between 1 and
        65535, inclusive, spec.ports[0].targetPort: Invalid value: 99999: must be
        between 1 and 65535, inclusive]'
      reason: InstallComponentFailed
      status: 'True'
      type: InstallPlanFailed
    currentCSV: cedar.v1.1.0
    installPlanGeneration: 2
    installPlanRef:
      apiVersion: operators.coreos.com/v1alpha1
      kind: InstallPlan
      name: install-f8gc5
      namespace: workloads
      resourceVersion: '534'
      uid: aff049be-ca9a-455c-bac1-692e6f7b3a36
    installedCSV: cedar.v1.1.0
    installplan:
      apiVersion: operators.coreos.com/v1alpha1
      kind: InstallPlan
      name: install-f8gc5
      uuid: aff049be-ca9a-455c-bac1-692e6f7b3a36
    lastUpdated: '2027-01-02T15:10:45Z'
    state: AtLatestKnown
- apiVersion: operators.coreos.com/v1alpha1
  kind: InstallPlan
  metadata:
    creationTimestamp: '2027-01-02T15:09:29Z'
    generateName: install-
    generation: 2
    labels:
      operators.coreos.com/cedar.workloads: ''
    name: install-f8gc5
    namespace: workloads
    ownerReferences:
    - apiVersion: operators.coreos.com/v1alpha1
      blockOwnerDeletion: false
      controller: false
      kind: Subscription
      name: cedar-sub
      uid: e9a3d6df-c729-46ee-8bdd-6f8841f61ae9
    resourceVersion: '791'
    uid: aff049be-ca9a-455c-bac1-692e6f7b3a36
  spec:
    approval: Manual
    approved: true
    clusterServiceVersionNames:
    - cedar.v1.1.0
    generation: 2
  status:
    bundleLookups:
    - catalogSourceRef:
        name: lab
        namespace: workloads
      identifier: cedar.v1.1.0
      path: registry.example.com/cedar-bundle:v1.1.0
      properties: '{"properties":[{"type":"olm.gvk","value":{"group":"cedar.example.com","kind":"Cedar","version":"v1"}},{"type":"olm.package","value":{"packageName":"cedar","version":"1.1.0"}}]}'
      replaces: cedar.v1.0.0
    catalogSources:
    - lab
    conditions:
    - lastTransitionTime: '2027-01-02T15:10:39Z'
      lastUpdateTime: '2027-01-02T15:10:39Z'
      message: 'error updating service: cedar-metrics: Service "cedar-metrics" is
        invalid: [spec.ports[0].port: Invalid value: 99999: must be between 1 and
        65535, inclusive, spec.ports[0].targetPort: Invalid value: 99999: must be
        between 1 and 65535, inclusive]'
      reason: InstallComponentFailed
      status: 'False'
      type: Installed
    message: 'error updating service: cedar-metrics: Service "cedar-metrics" is invalid:
      [spec.ports[0].port: Invalid value: 99999: must be between 1 and 65535, inclusive,
      spec.ports[0].targetPort: Invalid value: 99999: must be between 1 and 65535,
      inclusive]'
    phase: Failed
    plan:
    - resolving: cedar.v1.1.0
      resource:
        group: operators.coreos.com
        kind: ClusterServiceVersion
        manifest: '{"kind":"ConfigMap","name":"c2eeaf7e25b720502d65b2540262b007d35611b8aed2c328d6903f6a51d1b92","namespace":"workloads","catalogSourceName":"lab","catalogSourceNamespace":"workloads","replaces":"cedar.v1.0.0","properties":"{\"properties\":[{\"type\":\"olm.gvk\",\"value\":{\"group\":\"cedar.example.com\",\"kind\":\"Cedar\",\"version\":\"v1\"}},{\"type\":\"olm.package\",\"value\":{\"packageName\":\"cedar\",\"version\":\"1.1.0\"}}]}"}'
        name: cedar.v1.1.0
        sourceName: lab
        sourceNamespace: workloads
        version: v1alpha1
      status: Created
    - resolving: cedar.v1.1.0
      resource:
        group: ''
        kind: Service
        manifest: '{"kind":"ConfigMap","name":"c2eeaf7e25b720502d65b2540262b007d35611b8aed2c328d6903f6a51d1b92","namespace":"workloads","catalogSourceName":"lab","catalogSourceNamespace":"workloads","replaces":"cedar.v1.0.0","properties":"{\"properties\":[{\"type\":\"olm.gvk\",\"value\":{\"group\":\"cedar.example.com\",\"kind\":\"Cedar\",\"version\":\"v1\"}},{\"type\":\"olm.package\",\"value\":{\"packageName\":\"cedar\",\"version\":\"1.1.0\"}}]}"}'
        name: cedar-metrics
        sourceName: lab
        sourceNamespace: workloads
        version: v1
      status: Unknown
    - resolving: cedar.v1.1.0
      resource:
        group: apiextensions.k8s.io
        kind: CustomResourceDefinition
        manifest: '{"kind":"ConfigMap","name":"c2eeaf7e25b720502d65b2540262b007d35611b8aed2c328d6903f6a51d1b92","namespace":"workloads","catalogSourceName":"lab","catalogSourceNamespace":"workloads","replaces":"cedar.v1.0.0","properties":"{\"properties\":[{\"type\":\"olm.gvk\",\"value\":{\"group\":\"cedar.example.com\",\"kind\":\"Cedar\",\"version\":\"v1\"}},{\"type\":\"olm.package\",\"value\":{\"packageName\":\"cedar\",\"version\":\"1.1.0\"}}]}"}'
        name: cedars.cedar.example.com
        sourceName: lab
        sourceNamespace: workloads
        version: v1
      status: Unknown
    - resolving: cedar.v1.1.0
      resource:
        group: ''
        kind: ServiceAccount
        manifest: '{"kind":"ConfigMap","name":"c2eeaf7e25b720502d65b2540262b007d35611b8aed2c328d6903f6a51d1b92","namespace":"workloads","catalogSourceName":"lab","catalogSourceNamespace":"workloads","replaces":"cedar.v1.0.0","properties":"{\"properties\":[{\"type\":\"olm.gvk\",\"value\":{\"group\":\"cedar.example.com\",\"kind\":\"Cedar\",\"version\":\"v1\"}},{\"type\":\"olm.package\",\"value\":{\"packageName\":\"cedar\",\"version\":\"1.1.0\"}}]}"}'
        name: cedar
        sourceName: lab
        sourceNamespace: workloads
        version: v1
      status: Unknown
    - resolving: cedar.v1.1.0
      resource:
        group: rbac.authorization.k8s.io
        kind: Role
        manifest: '{"kind":"ConfigMap","name":"c2eeaf7e25b720502d65b2540262b007d35611b8aed2c328d6903f6a51d1b92","namespace":"workloads","catalogSourceName":"lab","catalogSourceNamespace":"workloads","replaces":"cedar.v1.0.0","properties":"{\"properties\":[{\"type\":\"olm.gvk\",\"value\":{\"group\":\"cedar.example.com\",\"kind\":\"Cedar\",\"version\":\"v1\"}},{\"type\":\"olm.package\",\"value\":{\"packageName\":\"cedar\",\"version\":\"1.1.0\"}}]}"}'
        name: cedar.v1.1.0-cedar-4y9b6tXMsKgwNwxojzna9F2DYckxBaD0KG9k1e
        sourceName: lab
        sourceNamespace: workloads
        version: v1
      status: Unknown
    - resolving: cedar.v1.1.0
      resource:
        group: rbac.authorization.k8s.io
        kind: RoleBinding
        manifest: '{"kind":"ConfigMap","name":"c2eeaf7e25b720502d65b2540262b007d35611b8aed2c328d6903f6a51d1b92","namespace":"workloads","catalogSourceName":"lab","catalogSourceNamespace":"workloads","replaces":"cedar.v1.0.0","properties":"{\"properties\":[{\"type\":\"olm.gvk\",\"value\":{\"group\":\"cedar.example.com\",\"kind\":\"Cedar\",\"version\":\"v1\"}},{\"type\":\"olm.package\",\"value\":{\"packageName\":\"cedar\",\"version\":\"1.1.0\"}}]}"}'
        name: cedar.v1.1.0-cedar-4y9b6tXMsKgwNwxojzna9F2DYckxBaD0KG9k1e
        sourceName: lab
        sourceNamespace: workloads
        version: v1
      status: Unknown
    startTime: '2027-01-02T15:09:37Z'
- apiVersion: operators.coreos.com/v1alpha1
  kind: InstallPlan
  metadata:
    creationTimestamp: '2027-01-02T15:09:01Z'
    generateName: install-
    generation: 2
    name: install-rxxrs
    namespace: workloads
    ownerReferences:
    - apiVersion: operators.coreos.com/v1alpha1
      blockOwnerDeletion: false
      controller: false
      kind: Subscription
      name: cedar-sub
      uid: e9a3d6df-c729-46ee-8bdd-6f8841f61ae9
    resourceVersion: '567'
    uid: c8eda5cc-0170-4c2b-affd-8ea842f8b4a0
  spec:
    approval: Manual
    approved: true
    clusterServiceVersionNames:
    - cedar.v1.0.0
    generation: 1
  status:
    bundleLookups:
    - catalogSourceRef:
        name: lab
        namespace: workloads
      identifier: cedar.v1.0.0
      path: registry.example.com/cedar-bundle:v1.0.0
      properties: '{"properties":[{"type":"olm.gvk","value":{"group":"cedar.example.com","kind":"Cedar","version":"v1"}},{"type":"olm.package","value":{"packageName":"cedar","version":"1.0.0"}}]}'
      replaces: ''
    catalogSources:
    - lab
    conditions:
    - lastTransitionTime: '2027-01-02T15:09:10Z'
      lastUpdateTime: '2027-01-02T15:09:10Z'
      status: 'True'
      type: Installed
    phase: Complete
    plan:
    - resolving: cedar.v1.0.0
      resource:
        group: operators.coreos.com
        kind: ClusterServiceVersion
        manifest: '{"kind":"ConfigMap","name":"fd315897158a427393bb41c94d7511a5a09ef8a6b7c1811c97d50d268c968a8","namespace":"workloads","catalogSourceName":"lab","catalogSourceNamespace":"workloads","replaces":"","properties":"{\"properties\":[{\"type\":\"olm.gvk\",\"value\":{\"group\":\"cedar.example.com\",\"kind\":\"Cedar\",\"version\":\"v1\"}},{\"type\":\"olm.package\",\"value\":{\"packageName\":\"cedar\",\"version\":\"1.0.0\"}}]}"}'
        name: cedar.v1.0.0
        sourceName: lab
        sourceNamespace: workloads
        version: v1alpha1
      status: Created
    - resolving: cedar.v1.0.0
      resource:
        group: apiextensions.k8s.io
        kind: CustomResourceDefinition
        manifest: '{"kind":"ConfigMap","name":"fd315897158a427393bb41c94d7511a5a09ef8a6b7c1811c97d50d268c968a8","namespace":"workloads","catalogSourceName":"lab","catalogSourceNamespace":"workloads","replaces":"","properties":"{\"properties\":[{\"type\":\"olm.gvk\",\"value\":{\"group\":\"cedar.example.com\",\"kind\":\"Cedar\",\"version\":\"v1\"}},{\"type\":\"olm.package\",\"value\":{\"packageName\":\"cedar\",\"version\":\"1.0.0\"}}]}"}'
        name: cedars.cedar.example.com
        sourceName: lab
        sourceNamespace: workloads
        version: v1
      status: Created
    - resolving: cedar.v1.0.0
      resource:
        group: ''
        kind: ServiceAccount
        manifest: '{"kind":"ConfigMap","name":"fd315897158a427393bb41c94d7511a5a09ef8a6b7c1811c97d50d268c968a8","namespace":"workloads","catalogSourceName":"lab","catalogSourceNamespace":"workloads","replaces":"","properties":"{\"properties\":[{\"type\":\"olm.gvk\",\"value\":{\"group\":\"cedar.example.com\",\"kind\":\"Cedar\",\"version\":\"v1\"}},{\"type\":\"olm.package\",\"value\":{\"packageName\":\"cedar\",\"version\":\"1.0.0\"}}]}"}'
        name: cedar
        sourceName: lab
        sourceNamespace: workloads
        version: v1
      status: Created
    - resolving: cedar.v1.0.0
      resource:
        group: rbac.authorization.k8s.io
        kind: Role
        manifest: '{"kind":"ConfigMap","name":"fd315897158a427393bb41c94d7511a5a09ef8a6b7c1811c97d50d268c968a8","namespace":"workloads","catalogSourceName":"lab","catalogSourceNamespace":"workloads","replaces":"","properties":"{\"properties\":[{\"type\":\"olm.gvk\",\"value\":{\"group\":\"cedar.example.com\",\"kind\":\"Cedar\",\"version\":\"v1\"}},{\"type\":\"olm.package\",\"value\":{\"packageName\":\"cedar\",\"version\":\"1.0.0\"}}]}"}'
        name: cedar.v1.0.0-cedar-9xcf24TaBRvTcGrWNqdi5dSrMsE9Wzc8S84lg6
        sourceName: lab
        sourceNamespace: workloads
        version: v1
      status: Created
    - resolving: cedar.v1.0.0
      resource:
        group: rbac.authorization.k8s.io
        kind: RoleBinding
        manifest: '{"kind":"ConfigMap","name":"fd315897158a427393bb41c94d7511a5a09ef8a6b7c1811c97d50d268c968a8","namespace":"workloads","catalogSourceName":"lab","catalogSourceNamespace":"workloads","replaces":"","properties":"{\"properties\":[{\"type\":\"olm.gvk\",\"value\":{\"group\":\"cedar.example.com\",\"kind\":\"Cedar\",\"version\":\"v1\"}},{\"type\":\"olm.package\",\"value\":{\"packageName\":\"cedar\",\"version\":\"1.0.0\"}}]}"}'
        name: cedar.v1.0.0-cedar-9xcf24TaBRvTcGrWNqdi5dSrMsE9Wzc8S84lg6
        sourceName: lab
        sourceNamespace: workloads
        version: v1
      status: Created
    startTime: '2027-01-02T15:09:07Z'
- apiVersion: operators.coreos.com/v1alpha1
  kind: ClusterServiceVersion
  metadata:
    annotations:
      olm.operatorGroup: group
      olm.operatorNamespace: workloads
      olm.targetNamespaces: workloads
      operatorframework.io/properties: '{"properties":[{"type":"olm.gvk","value":{"group":"cedar.example.com","kind":"Cedar","version":"v1"}},{"type":"olm.package","value":{"packageName":"cedar","version":"1.0.0"}}]}'
    creationTimestamp: '2027-01-02T15:09:07Z'
    finalizers:
    - operators.coreos.com/csv-cleanup
    generation: 1
    labels:
      olm.managed: 'true'
      operators.coreos.com/cedar.workloads: ''
    name: cedar.v1.0.0
    namespace: workloads
    resourceVersion: '594'
    uid: fea972c9-8025-46cf-841b-87957f0c1e13
  spec:
    apiservicedefinitions: {}
    cleanup:
      enabled: false
    customresourcedefinitions:
      owned:
      - kind: Cedar
        name: cedars.cedar.example.com
        version: v1
    displayName: Cedar
    install:
      spec:
        deployments:
        - name: cedar
          spec:
            selector:
              matchLabels:
                app: cedar
            strategy: {}
            template:
              metadata:
                labels:
                  app: cedar
              spec:
                containers:
                - image: registry.example.com/cedar:v1.0.0
                  name: manager
                  resources: {}
                serviceAccountName: cedar
        permissions:
        - rules:
          - apiGroups:
            - ''
            resources:
            - configmaps
            verbs:
            - get
          serviceAccountName: cedar
      strategy: deployment
    installModes:
    - supported: true
      type: OwnNamespace
    - supported: true
      type: SingleNamespace
    - supported: true
      type: AllNamespaces
    provider: {}
    version: 1.0.0
  status:
    cleanup: {}
    conditions:
    - lastTransitionTime: '2027-01-02T15:09:07Z'
      lastUpdateTime: '2027-01-02T15:09:07Z'
      message: requirements not yet checked
      phase: Pending
      reason: RequirementsUnknown
    - lastTransitionTime: '2027-01-02T15:09:07Z'
      lastUpdateTime: '2027-01-02T15:09:07Z'
      message: one or more requirements couldn't be found
      phase: Pending
      reason: RequirementsNotMet
    - lastTransitionTime: '2027-01-02T15:09:09Z'
      lastUpdateTime: '2027-01-02T15:09:09Z'
      message: all requirements found, attempting install
      phase: InstallReady
      reason: AllRequirementsMet
    - lastTransitionTime: '2027-01-02T15:09:09Z'
      lastUpdateTime: '2027-01-02T15:09:09Z'
      message: waiting for install components to report healthy
      phase: Installing
      reason: InstallSucceeded
    - lastTransitionTime: '2027-01-02T15:09:09Z'
      lastUpdateTime: '2027-01-02T15:09:09Z'
      message: install strategy completed with no errors
      phase: Succeeded
      reason: InstallSucceeded
    - lastTransitionTime: '2027-01-02T15:09:38Z'
      lastUpdateTime: '2027-01-02T15:09:38Z'
      message: 'being replaced by csv: cedar.v1.1.0'
      phase: Replacing
      reason: BeingReplaced
    lastTransitionTime: '2027-01-02T15:09:38Z'
    lastUpdateTime: '2027-01-02T15:09:38Z'
    message: 'being replaced by csv: cedar.v1.1.0'
    phase: Replacing
    reason: BeingReplaced
    requirementStatus:
    - group: apiextensions.k8s.io
      kind: CustomResourceDefinition
      message: CRD is present and Established condition is true
      name: cedars.cedar.example.com
      status: Present
      uuid: 246ab162-f2fd-41d2-9e67-a610bcbb2669
      version: v1
- apiVersion: operators.coreos.com/v1alpha1
  kind: ClusterServiceVersion
  metadata:
    annotations:
      olm.operatorGroup: group
      olm.operatorNamespace: workloads
      olm.targetNamespaces: workloads
      operatorframework.io/properties: '{"properties":[{"type":"olm.gvk","value":{"group":"cedar.example.com","kind":"Cedar","version":"v1"}},{"type":"olm.package","value":{"packageName":"cedar","version":"1.1.0"}}]}'
    creationTimestamp: '2027-01-02T15:09:38Z'
    finalizers:
    - operators.coreos.com/csv-cleanup
    generation: 1
    labels:
      olm.managed: 'true'
      operators.coreos.com/cedar.workloads: ''
    name: cedar.v1.1.0
    namespace: workloads
    resourceVersion: '621'
    uid: e3b8eff7-227a-46c2-9f18-03b498f8d00e
  spec:
    apiservicedefinitions: {}
    cleanup:
      enabled: false
    customresourcedefinitions:
      owned:
      - kind: Cedar
        name: cedars.cedar.example.com
        version: v1
    displayName: Cedar
    install:
      spec:
        deployments:
        - name: cedar
          spec:
            selector:
              matchLabels:
                app: cedar
            strategy: {}
            template:
              metadata:
                labels:
                  app: cedar
              spec:
                containers:
                - image: registry.example.com/cedar:v1.1.0
                  name: manager
                  resources: {}
                serviceAccountName: cedar
        permissions:
        - rules:
          - apiGroups:
            - ''
            resources:
            - configmaps
            verbs:
            - get
          serviceAccountName: cedar
      strategy: deployment
    installModes:
    - supported: true
      type: OwnNamespace
    - supported: true
      type: SingleNamespace
    - supported: true
      type: AllNamespaces
    provider: {}
    replaces: cedar.v1.0.0
    version: 1.1.0
  status:
    cleanup: {}
    conditions:
    - lastTransitionTime: '2027-01-02T15:09:38Z'
      lastUpdateTime: '2027-01-02T15:09:38Z'
      message: requirements not yet checked
      phase: Pending
      reason: RequirementsUnknown
    - lastTransitionTime: '2027-01-02T15:09:38Z'
      lastUpdateTime: '2027-01-02T15:09:38Z'
      message: one or more requirements couldn't be found
      phase: Pending
      reason: RequirementsNotMet
    lastTransitionTime: '2027-01-02T15:09:38Z'
    lastUpdateTime: '2027-01-02T15:09:38Z'
    message: one or more requirements couldn't be found
    phase: Pending
    reason: RequirementsNotMet
    requirementStatus:
    - group: apiextensions.k8s.io
      kind: CustomResourceDefinition
      message: 'CRD installed alongside other CSV(s): cedar.v1.0.0'
      name: cedars.cedar.example.com
      status: PresentNotSatisfied
      version: v1
    - group: ''
      kind: ServiceAccount
      message: Service account is owned by another ClusterServiceVersion
      name: cedar
      status: PresentNotSatisfied
      version: v1
kind: List
