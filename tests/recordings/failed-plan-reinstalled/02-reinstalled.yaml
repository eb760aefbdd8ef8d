apiVersion: v1
items:
- apiVersion: operators.coreos.com/v1alpha1
  kind: Subscription
  metadata:
    creationTimestamp: '2027-01-02T15:08:54Z'
    generation: 2
    labels:
      operators.coreos.com/cedar.workloads: ''
    name: cedar-sub
    namespace: workloads
    resourceVersion: '974'
    uid: e9a3d6df-c729-46ee-8bdd-6f8841f61ae9
  spec:
    channel: stable
    installPlanApproval: Manual
    name: cedar
    source: lab
    sourceNamespace: workloads
    startingCSV: cedar.v1.2.0
  status:
    catalogHealth:
    - catalogSourceRef:
        apiVersion: operators.coreos.com/v1alpha1
        kind: CatalogSource
        name: lab
        namespace: workloads
        resourceVersion: '800'
        uid: fc73b594-a90d-47c8-b043-8bdb910a0028
      healthy: true
      lastUpdated: '2027-01-02T15:11:02Z'
    conditions:
    - lastTransitionTime: '2027-01-02T15:11:02Z'
      message: all available catalogsources are healthy
      reason: AllCatalogSourcesHealthy
      status: 'False'
      type: CatalogSourcesUnhealthy
    currentCSV: cedar.v1.2.0
    installPlanGeneration: 3
    installPlanRef:
      apiVersion: operators.coreos.com/v1alpha1
      kind: InstallPlan
      name: install-qfqkg
      namespace: workloads
      resourceVersion: '913'
      uid: c4af0f29-9c26-40b9-8ac9-4ad3e31f869d
    installedCSV: cedar.v1.2.0
    installplan:
      apiVersion: operators.coreos.com/v1alpha1
      kind: InstallPlan
      name: install-qfqkg
      uuid: c4af0f29-9c26-40b9-8ac9-4ad3e31f869d
    lastUpdated: '2027-01-02T15:11:19Z'
    state: AtLatestKnown
- apiVersion: operators.coreos.com/v1alpha1
  kind: InstallPlan
  metadata:
    creationTimestamp: '2027-01-02T15:11:08Z'
    generateName: install-
    generation: 2
    labels:
      operators.coreos.com/cedar.workloads: ''
    name: install-qfqkg
    namespace: workloads
    ownerReferences:
    - apiVersion: operators.coreos.com/v1alpha1
      blockOwnerDeletion: false
      controller: false
      kind: Subscription
      name: cedar-sub
      uid: e9a3d6df-c729-46ee-8bdd-6f8841f61ae9
    resourceVersion: '967'
    uid: c4af0f29-9c26-40b9-8ac9-4ad3e31f869d
  spec:
    approval: Manual
    approved: true
    clusterServiceVersionNames:
    - cedar.v1.2.0
    generation: 3
  status:
    bundleLookups:
    - catalogSourceRef:
        name: lab
        namespace: workloads
      identifier: cedar.v1.2.0
      path: registry.example.com/cedar-bundle:v1.2.0
      properties: '{"properties":[{"type":"olm.gvk","value":{"group":"cedar.example.com","kind":"Cedar","version":"v1"}},{"type":"olm.package","value":{"packageName":"cedar","version":"1.2.0"}}]}'
      replaces: cedar.v1.1.0
    catalogSources:
    - lab
    conditions:
    - lastTransitionTime: '2027-01-02T15:11:16Z'
      lastUpdateTime: '2027-01-02T15:11:16Z'
      status: 'True'
      type: Installed
    phase: Complete
    plan:
    - resolving: cedar.v1.2.0
      resource:
        group: operators.coreos.com
        kind: ClusterServiceVersion
        manifest: '{"kind":"ConfigMap","name":"6987e39e604aa5222697b87605ce89b202afd2dcd4d1c90fecce3d6d8c7ef43","namespace":"workloads","catalogSourceName":"lab","catalogSourceNamespace":"workloads","replaces":"cedar.v1.1.0","properties":"{\"properties\":[{\"type\":\"olm.gvk\",\"value\":{\"group\":\"cedar.example.com\",\"kind\":\"Cedar\",\"version\":\"v1\"}},{\"type\":\"olm.package\",\"value\":{\"packageName\":\"cedar\",\"version\":\"1.2.0\"}}]}"}'
        name: cedar.v1.2.0
        sourceName: lab
        sourceNamespace: workloads
        version: v1alpha1
      status: Created
    - resolving: cedar.v1.2.0
      resource:
        group: apiextensions.k8s.io
        kind: CustomResourceDefinition
        manifest: '{"kind":"ConfigMap","name":"6987e39e604aa5222697b87605ce89b202afd2dcd4d1c90fecce3d6d8c7ef43","namespace":"workloads","catalogSourceName":"lab","catalogSourceNamespace":"workloads","replaces":"cedar.v1.1.0","properties":"{\"properties\":[{\"type\":\"olm.gvk\",\"value\":{\"group\":\"cedar.example.com\",\"kind\":\"Cedar\",\"version\":\"v1\"}},{\"type\":\"olm.package\",\"value\":{\"packageName\":\"cedar\",\"version\":\"1.2.0\"}}]}"}'
        name: cedars.cedar.example.com
        sourceName: lab
        sourceNamespace: workloads
        version: v1
      status: Present
    - resolving: cedar.v1.2.0
      resource:
        group: ''
        kind: ServiceAccount
        manifest: '{"kind":"ConfigMap","name":"6987e39e604aa5222697b87605ce89b202afd2dcd4d1c90fecce3d6d8c7ef43","namespace":"workloads","catalogSourceName":"lab","catalogSourceNamespace":"workloads","replaces":"cedar.v1.1.0","properties":"{\"properties\":[{\"type\":\"olm.gvk\",\"value\":{\"group\":\"cedar.example.com\",\"kind\":\"Cedar\",\"version\":\"v1\"}},{\"type\":\"olm.package\",\"value\":{\"packageName\":\"cedar\",\"version\":\"1.2.0\"}}]}"}'
        name: cedar
        sourceName: lab
        sourceNamespace: workloads
        version: v1
      status: Created
    - resolving: cedar.v1.2.0
      resource:
        group: rbac.authorization.k8s.io
        kind: Role
        manifest: '{"kind":"ConfigMap","name":"6987e39e604aa5222697b87605ce89b202afd2dcd4d1c90fecce3d6d8c7ef43","namespace":"workloads","catalogSourceName":"lab","catalogSourceNamespace":"workloads","replaces":"cedar.v1.1.0","properties":"{\"properties\":[{\"type\":\"olm.gvk\",\"value\":{\"group\":\"cedar.example.com\",\"kind\":\"Cedar\",\"version\":\"v1\"}},{\"type\":\"olm.package\",\"value\":{\"packageName\":\"cedar\",\"version\":\"1.2.0\"}}]}"}'
        name: cedar.v1.2.0-cedar-68ow2t78jZeuhhroLxGr1lFmVRL2Ib9EBqTF8q
        sourceName: lab
        sourceNamespace: workloads
        version: v1
      status: Created
    - resolving: cedar.v1.2.0
      resource:
        group: rbac.authorization.k8s.io
        kind: RoleBinding
        manifest: '{"kind":"ConfigMap","name":"6987e39e604aa5222697b87605ce89b202afd2dcd4d1c90fecce3d6d8c7ef43","namespace":"workloads","catalogSourceName":"lab","catalogSourceNamespace":"workloads","replaces":"cedar.v1.1.0","properties":"{\"properties\":[{\"type\":\"olm.gvk\",\"value\":{\"group\":\"cedar.example.com\",\"kind\":\"Cedar\",\"version\":\"v1\"}},{\"type\":\"olm.package\",\"value\":{\"packageName\":\"cedar\",\"version\":\"1.2.0\"}}]}"}'
        name: cedar.v1.2.0-cedar-68ow2t78jZeuhhroLxGr1lFmVRL2Ib9EBqTF8q
        sourceName: lab
        sourceNamespace: workloads
        version: v1
      status: Created
    startTime: '2027-01-02T15:11:16Z'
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
      operatorframework.io/properties: '{"properties":[{"type":"olm.gvk","value":{"group":"cedar.example.com","kind":"Cedar","version":"v1"}},{"type":"olm.package","value":{"packageName":"cedar","version":"1.2.0"}}]}'
    creationTimestamp: '2027-01-02T15:11:16Z'
    finalizers:
    - operators.coreos.com/csv-cleanup
    generation: 1
    labels:
      olm.managed: 'true'
      operators.coreos.com/cedar.workloads: ''
    name: cedar.v1.2.0
    namespace: workloads
    resourceVersion: '957'
    uid: e8902dee-fc2d-48b1-9a14-d2df50bb27c4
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
                - image: registry.example.com/cedar:v1.2.0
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
    replaces: cedar.v1.1.0
    version: 1.2.0
  status:
    cleanup: {}
    conditions:
    - lastTransitionTime: '2027-01-02T15:11:17Z'
      lastUpdateTime: '2027-01-02T15:11:17Z'
      message: requirements not yet checked
      phase: Pending
      reason: RequirementsUnknown
    - lastTransitionTime: '2027-01-02T15:11:17Z'
      lastUpdateTime: '2027-01-02T15:11:17Z'
      message: one or more requirements couldn't be found
      phase: Pending
      reason: RequirementsNotMet
    - lastTransitionTime: '2027-01-02T15:11:17Z'
      lastUpdateTime: '2027-01-02T15:11:17Z'
      message: all requirements found, attempting install
      phase: InstallReady
      reason: AllRequirementsMet
    - lastTransitionTime: '2027-01-02T15:11:17Z'
      lastUpdateTime: '2027-01-02T15:11:17Z'
      message: waiting for install components to report healthy
      phase: Installing
      reason: InstallSucceeded
    - lastTransitionTime: '2027-01-02T15:11:17Z'
      lastUpdateTime: '2027-01-02T15:11:17Z'
      message: install strategy completed with no errors
      phase: Succeeded
      reason: InstallSucceeded
    lastTransitionTime: '2027-01-02T15:11:17Z'
    lastUpdateTime: '2027-01-02T15:11:17Z'
    message: install strategy completed with no errors
    phase: Succeeded
    reason: InstallSucceeded
    requirementStatus:
    - group: apiextensions.k8s.io
      kind: CustomResourceDefinition
      message: CRD is present and Established condition is true
      name: cedars.cedar.example.com
      status: Present
      uuid: 246ab162-f2fd-41d2-9e67-a610bcbb2669
      version: v1
kind: List
