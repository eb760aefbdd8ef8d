apiVersion: v1
items:
- apiVersion: operators.coreos.com/v1alpha1
  kind: Subscription
  metadata:
    creationTimestamp: '2027-01-02T15:08:56Z'
    generation: 1
    labels:
      operators.coreos.com/acorn.operators: ''
    name: acorn-sub
    namespace: operators
    resourceVersion: '820'
    uid: 287ebd69-ae5b-4780-974a-f85aef7fc12d
  spec:
    channel: stable
    installPlanApproval: Manual
    name: acorn
    source: lab
    sourceNamespace: operators
  status:
    catalogHealth:
    - catalogSourceRef:
        apiVersion: operators.coreos.com/v1alpha1
        kind: CatalogSource
        name: lab
        namespace: operators
        resourceVersion: '286'
        uid: 498d348e-ddaa-41e1-8ce9-c91c5635462a
      healthy: true
      lastUpdated: '2027-01-02T15:09:05Z'
    conditions:
    - lastTransitionTime: '2027-01-02T15:09:05Z'
      message: all available catalogsources are healthy
      reason: AllCatalogSourcesHealthy
      status: 'False'
      type: CatalogSourcesUnhealthy
    - message: 'constraints not satisfiable: @existing/operators//acorn.v1.0.0, lab/operators/stable/acorn.v1.0.0
        and lab/operators/stable/acorn.v1.1.0 originate from package acorn, clusterserviceversion
        acorn.v1.0.0 exists and is not referenced by a subscription, subscription
        acorn-sub exists, subscription acorn-sub requires at least one of lab/operators/stable/acorn.v1.1.0
        or lab/operators/stable/acorn.v1.0.0'
      reason: ConstraintsNotSatisfiable
      status: 'True'
      type: ResolutionFailed
    currentCSV: acorn.v1.1.0
    installPlanGeneration: 3
    installPlanRef:
      apiVersion: operators.coreos.com/v1alpha1
      kind: InstallPlan
      name: install-nxpnp
      namespace: operators
      resourceVersion: '676'
      uid: e3fa867d-5752-4397-a9db-5931b08e9c9e
    installedCSV: acorn.v1.1.0
    installplan:
      apiVersion: operators.coreos.com/v1alpha1
      kind: InstallPlan
      name: install-nxpnp
      uuid: e3fa867d-5752-4397-a9db-5931b08e9c9e
    lastUpdated: '2027-01-02T15:10:48Z'
    state: UpgradePending
- apiVersion: operators.coreos.com/v1alpha1
  kind: Subscription
  metadata:
    creationTimestamp: '2027-01-02T15:09:17Z'
    generation: 1
    labels:
      operators.coreos.com/birch.operators: ''
    name: birch-sub
    namespace: operators
    resourceVersion: '813'
    uid: c3ad494b-e9f5-4957-822e-060d5e4bb7cc
  spec:
    channel: stable
    installPlanApproval: Manual
    name: birch
    source: lab
    sourceNamespace: operators
  status:
    catalogHealth:
    - catalogSourceRef:
        apiVersion: operators.coreos.com/v1alpha1
        kind: CatalogSource
        name: lab
        namespace: operators
        resourceVersion: '286'
        uid: 498d348e-ddaa-41e1-8ce9-c91c5635462a
      healthy: true
      lastUpdated: '2027-01-02T15:09:33Z'
    conditions:
    - lastTransitionTime: '2027-01-02T15:09:33Z'
      message: all available catalogsources are healthy
      reason: AllCatalogSourcesHealthy
      status: 'False'
      type: CatalogSourcesUnhealthy
    - message: 'constraints not satisfiable: @existing/operators//acorn.v1.0.0, lab/operators/stable/acorn.v1.0.0
        and lab/operators/stable/acorn.v1.1.0 originate from package acorn, clusterserviceversion
        acorn.v1.0.0 exists and is not referenced by a subscription, subscription
        acorn-sub exists, subscription acorn-sub requires at least one of lab/operators/stable/acorn.v1.1.0
        or lab/operators/stable/acorn.v1.0.0'
      reason: ConstraintsNotSatisfiable
      status: 'True'
      type: ResolutionFailed
    currentCSV: birch.v1.0.0
    installPlanGeneration: 2
    installPlanRef:
      apiVersion: operators.coreos.com/v1alpha1
      kind: InstallPlan
      name: install-6gsk5
      namespace: operators
      resourceVersion: '482'
      uid: accfc23c-d16e-4987-ac26-e4eb548acd0e
    installedCSV: birch.v1.0.0
    installplan:
      apiVersion: operators.coreos.com/v1alpha1
      kind: InstallPlan
      name: install-6gsk5
      uuid: accfc23c-d16e-4987-ac26-e4eb548acd0e
    lastUpdated: '2027-01-02T15:10:45Z'
    state: AtLatestKnown
- apiVersion: operators.coreos.com/v1alpha1
  kind: InstallPlan
  metadata:
    creationTimestamp: '2027-01-02T15:09:03Z'
    generateName: install-
    generation: 2
    name: install-2cbqv
    namespace: operators
    ownerReferences:
    - apiVersion: operators.coreos.com/v1alpha1
      blockOwnerDeletion: false
      controller: false
      kind: Subscription
      name: acorn-sub
      uid: 287ebd69-ae5b-4780-974a-f85aef7fc12d
    resourceVersion: '681'
    uid: c409ad37-6b91-4fa1-9e91-362f2c6e28f8
  spec:
    approval: Manual
    approved: true
    clusterServiceVersionNames:
    - acorn.v1.0.0
    generation: 1
  status:
    bundleLookups:
    - catalogSourceRef:
        name: lab
        namespace: operators
      identifier: acorn.v1.0.0
      path: registry.example.com/acorn-bundle:v1.0.0
      properties: '{"properties":[{"type":"olm.gvk","value":{"group":"acorn.example.com","kind":"Acorn","version":"v1"}},{"type":"olm.package","value":{"packageName":"acorn","version":"1.0.0"}}]}'
      replaces: ''
    catalogSources:
    - lab
    conditions:
    - lastTransitionTime: '2027-01-02T15:09:14Z'
      lastUpdateTime: '2027-01-02T15:09:14Z'
      status: 'True'
      type: Installed
    phase: Complete
    plan:
    - resolving: acorn.v1.0.0
      resource:
        group: operators.coreos.com
        kind: ClusterServiceVersion
        manifest: '{"kind":"ConfigMap","name":"271fa007b70bdebbb4405bbf9ced51cae0b7364d6baeae644f6e9d432db1556","namespace":"operators","catalogSourceName":"lab","catalogSourceNamespace":"operators","replaces":"","properties":"{\"properties\":[{\"type\":\"olm.gvk\",\"value\":{\"group\":\"acorn.example.com\",\"kind\":\"Acorn\",\"version\":\"v1\"}},{\"type\":\"olm.package\",\"value\":{\"packageName\":\"acorn\",\"version\":\"1.0.0\"}}]}"}'
        name: acorn.v1.0.0
        sourceName: lab
        sourceNamespace: operators
        version: v1alpha1
      status: Created
    - resolving: acorn.v1.0.0
      resource:
        group: apiextensions.k8s.io
        kind: CustomResourceDefinition
        manifest: '{"kind":"ConfigMap","name":"271fa007b70bdebbb4405bbf9ced51cae0b7364d6baeae644f6e9d432db1556","namespace":"operators","catalogSourceName":"lab","catalogSourceNamespace":"operators","replaces":"","properties":"{\"properties\":[{\"type\":\"olm.gvk\",\"value\":{\"group\":\"acorn.example.com\",\"kind\":\"Acorn\",\"version\":\"v1\"}},{\"type\":\"olm.package\",\"value\":{\"packageName\":\"acorn\",\"version\":\"1.0.0\"}}]}"}'
        name: acorns.acorn.example.com
        sourceName: lab
        sourceNamespace: operators
        version: v1
      status: Created
    - resolving: acorn.v1.0.0
      resource:
        group: ''
        kind: ServiceAccount
        manifest: '{"kind":"ConfigMap","name":"271fa007b70bdebbb4405bbf9ced51cae0b7364d6baeae644f6e9d432db1556","namespace":"operators","catalogSourceName":"lab","catalogSourceNamespace":"operators","replaces":"","properties":"{\"properties\":[{\"type\":\"olm.gvk\",\"value\":{\"group\":\"acorn.example.com\",\"kind\":\"Acorn\",\"version\":\"v1\"}},{\"type\":\"olm.package\",\"value\":{\"packageName\":\"acorn\",\"version\":\"1.0.0\"}}]}"}'
        name: acorn
        sourceName: lab
        sourceNamespace: operators
        version: v1
      status: Created
    - resolving: acorn.v1.0.0
      resource:
        group: rbac.authorization.k8s.io
        kind: Role
        manifest: '{"kind":"ConfigMap","name":"271fa007b70bdebbb4405bbf9ced51cae0b7364d6baeae644f6e9d432db1556","namespace":"operators","catalogSourceName":"lab","catalogSourceNamespace":"operators","replaces":"","properties":"{\"properties\":[{\"type\":\"olm.gvk\",\"value\":{\"group\":\"acorn.example.com\",\"kind\":\"Acorn\",\"version\":\"v1\"}},{\"type\":\"olm.package\",\"value\":{\"packageName\":\"acorn\",\"version\":\"1.0.0\"}}]}"}'
        name: acorn.v1.0.0-acorn-439XwnvgzAdoEpTRlCinZKO9uI68NAdMol1ddD
        sourceName: lab
        sourceNamespace: operators
        version: v1
      status: Created
    - resolving: acorn.v1.0.0
      resource:
        group: rbac.authorization.k8s.io
        kind: RoleBinding
        manifest: '{"kind":"ConfigMap","name":"271fa007b70bdebbb4405bbf9ced51cae0b7364d6baeae644f6e9d432db1556","namespace":"operators","catalogSourceName":"lab","catalogSourceNamespace":"operators","replaces":"","properties":"{\"properties\":[{\"type\":\"olm.gvk\",\"value\":{\"group\":\"acorn.example.com\",\"kind\":\"Acorn\",\"version\":\"v1\"}},{\"type\":\"olm.package\",\"value\":{\"packageName\":\"acorn\",\"version\":\"1.0.0\"}}]}"}'
        name: acorn.v1.0.0-acorn-439XwnvgzAdoEpTRlCinZKO9uI68NAdMol1ddD
        sourceName: lab
        sourceNamespace: operators
        version: v1
      status: Created
    startTime: '2027-01-02T15:09:09Z'
- apiVersion: operators.coreos.com/v1alpha1
  kind: InstallPlan
  metadata:
    creationTimestamp: '2027-01-02T15:09:20Z'
    generateName: install-
    generation: 2
    labels:
      operators.coreos.com/birch.operators: ''
    name: install-6gsk5
    namespace: operators
    ownerReferences:
    - apiVersion: operators.coreos.com/v1alpha1
      blockOwnerDeletion: false
      controller: false
      kind: Subscription
      name: acorn-sub
      uid: 287ebd69-ae5b-4780-974a-f85aef7fc12d
    - apiVersion: operators.coreos.com/v1alpha1
      blockOwnerDeletion: false
      controller: false
      kind: Subscription
      name: birch-sub
      uid: c3ad494b-e9f5-4957-822e-060d5e4bb7cc
    resourceVersion: '573'
    uid: accfc23c-d16e-4987-ac26-e4eb548acd0e
  spec:
    approval: Manual
    approved: true
    clusterServiceVersionNames:
    - birch.v1.0.0
    generation: 2
  status:
    bundleLookups:
    - catalogSourceRef:
        name: lab
        namespace: operators
      identifier: birch.v1.0.0
      path: registry.example.com/birch-bundle:v1.0.0
      properties: '{"properties":[{"type":"olm.gvk","value":{"group":"birch.example.com","kind":"Birch","version":"v1"}},{"type":"olm.package","value":{"packageName":"birch","version":"1.0.0"}}]}'
      replaces: ''
    catalogSources:
    - lab
    conditions:
    - lastTransitionTime: '2027-01-02T15:09:31Z'
      lastUpdateTime: '2027-01-02T15:09:31Z'
      status: 'True'
      type: Installed
    phase: Complete
    plan:
    - resolving: birch.v1.0.0
      resource:
        group: operators.coreos.com
        kind: ClusterServiceVersion
        manifest: '{"kind":"ConfigMap","name":"be8517d4715c76d16ce12fc4bf227c79cc82f9b0a7cc68703d068685c409f87","namespace":"operators","catalogSourceName":"lab","catalogSourceNamespace":"operators","replaces":"","properties":"{\"properties\":[{\"type\":\"olm.gvk\",\"value\":{\"group\":\"birch.example.com\",\"kind\":\"Birch\",\"version\":\"v1\"}},{\"type\":\"olm.package\",\"value\":{\"packageName\":\"birch\",\"version\":\"1.0.0\"}}]}"}'
        name: birch.v1.0.0
        sourceName: lab
        sourceNamespace: operators
        version: v1alpha1
      status: Created
    - resolving: birch.v1.0.0
      resource:
        group: apiextensions.k8s.io
        kind: CustomResourceDefinition
        manifest: '{"kind":"ConfigMap","name":"be8517d4715c76d16ce12fc4bf227c79cc82f9b0a7cc68703d068685c409f87","namespace":"operators","catalogSourceName":"lab","catalogSourceNamespace":"operators","replaces":"","properties":"{\"properties\":[{\"type\":\"olm.gvk\",\"value\":{\"group\":\"birch.example.com\",\"kind\":\"Birch\",\"version\":\"v1\"}},{\"type\":\"olm.package\",\"value\":{\"packageName\":\"birch\",\"version\":\"1.0.0\"}}]}"}'
        name: birchs.birch.example.com
        sourceName: lab
        sourceNamespace: operators
        version: v1
      status: Created
    - resolving: birch.v1.0.0
      resource:
        group: ''
        kind: ServiceAccount
        manifest: '{"kind":"ConfigMap","name":"be8517d4715c76d16ce12fc4bf227c79cc82f9b0a7cc68703d068685c409f87","namespace":"operators","catalogSourceName":"lab","catalogSourceNamespace":"operators","replaces":"","properties":"{\"properties\":[{\"type\":\"olm.gvk\",\"value\":{\"group\":\"birch.example.com\",\"kind\":\"Birch\",\"version\":\"v1\"}},{\"type\":\"olm.package\",\"value\":{\"packageName\":\"birch\",\"version\":\"1.0.0\"}}]}"}'
        name: birch
        sourceName: lab
        sourceNamespace: operators
        version: v1
      status: Created
    - resolving: birch.v1.0.0
      resource:
        group: rbac.authorization.k8s.io
        kind: Role
        manifest: '{"kind":"ConfigMap","name":"be8517d4715c76d16ce12fc4bf227c79cc82f9b0a7cc68703d068685c409f87","namespace":"operators","catalogSourceName":"lab","catalogSourceNamespace":"operators","replaces":"","properties":"{\"properties\":[{\"type\":\"olm.gvk\",\"value\":{\"group\":\"birch.example.com\",\"kind\":\"Birch\",\"version\":\"v1\"}},{\"type\":\"olm.package\",\"value\":{\"packageName\":\"birch\",\"version\":\"1.0.0\"}}]}"}'
        name: birch.v1.0.0-birch-59ndMls5OAIfYW5WCBzyEkfL6IBvPbVY7v6RJH
        sourceName: lab
        sourceNamespace: operators
        version: v1
      status: Created
    - resolving: birch.v1.0.0
      resource:
        group: rbac.authorization.k8s.io
        kind: RoleBinding
        manifest: '{"kind":"ConfigMap","name":"be8517d4715c76d16ce12fc4bf227c79cc82f9b0a7cc68703d068685c409f87","namespace":"operators","catalogSourceName":"lab","catalogSourceNamespace":"operators","replaces":"","properties":"{\"properties\":[{\"type\":\"olm.gvk\",\"value\":{\"group\":\"birch.example.com\",\"kind\":\"Birch\",\"version\":\"v1\"}},{\"type\":\"olm.package\",\"value\":{\"packageName\":\"birch\",\"version\":\"1.0.0\"}}]}"}'
        name: birch.v1.0.0-birch-59ndMls5OAIfYW5WCBzyEkfL6IBvPbVY7v6RJH
        sourceName: lab
        sourceNamespace: operators
        version: v1
      status: Created
    startTime: '2027-01-02T15:09:27Z'
- apiVersion: operators.coreos.com/v1alpha1
  kind: InstallPlan
  metadata:
    creationTimestamp: '2027-01-02T15:10:03Z'
    generateName: install-
    generation: 2
    labels:
      operators.coreos.com/acorn.operators: ''
    name: install-nxpnp
    namespace: operators
    ownerReferences:
    - apiVersion: operators.coreos.com/v1alpha1
      blockOwnerDeletion: false
      controller: false
      kind: Subscription
      name: acorn-sub
      uid: 287ebd69-ae5b-4780-974a-f85aef7fc12d
    - apiVersion: operators.coreos.com/v1alpha1
      blockOwnerDeletion: false
      controller: false
      kind: Subscription
      name: birch-sub
      uid: c3ad494b-e9f5-4957-822e-060d5e4bb7cc
    resourceVersion: '736'
    uid: e3fa867d-5752-4397-a9db-5931b08e9c9e
  spec:
    approval: Manual
    approved: true
    clusterServiceVersionNames:
    - acorn.v1.1.0
    generation: 3
  status:
    bundleLookups:
    - catalogSourceRef:
        name: lab
        namespace: operators
      identifier: acorn.v1.1.0
      path: registry.example.com/acorn-bundle:v1.1.0
      properties: '{"properties":[{"type":"olm.gvk","value":{"group":"acorn.example.com","kind":"Acorn","version":"v1"}},{"type":"olm.package","value":{"packageName":"acorn","version":"1.1.0"}},{"type":"lab.unready","value":{}}]}'
      replaces: acorn.v1.0.0
    catalogSources:
    - lab
    conditions:
    - lastTransitionTime: '2027-01-02T15:10:11Z'
      lastUpdateTime: '2027-01-02T15:10:11Z'
      status: 'True'
      type: Installed
    phase: Complete
    plan:
    - resolving: acorn.v1.1.0
      resource:
        group: operators.coreos.com
        kind: ClusterServiceVersion
        manifest: '{"kind":"ConfigMap","name":"34c023a4c364ecb1a46f20145dfec6e4b28b116f191af2bde0e070002ae3765","namespace":"operators","catalogSourceName":"lab","catalogSourceNamespace":"operators","replaces":"acorn.v1.0.0","properties":"{\"properties\":[{\"type\":\"olm.gvk\",\"value\":{\"group\":\"acorn.example.com\",\"kind\":\"Acorn\",\"version\":\"v1\"}},{\"type\":\"olm.package\",\"value\":{\"packageName\":\"acorn\",\"version\":\"1.1.0\"}},{\"type\":\"lab.unready\",\"value\":{}}]}"}'
        name: acorn.v1.1.0
        sourceName: lab
        sourceNamespace: operators
        version: v1alpha1
      status: Created
    - resolving: acorn.v1.1.0
      resource:
        group: apiextensions.k8s.io
        kind: CustomResourceDefinition
        manifest: '{"kind":"ConfigMap","name":"34c023a4c364ecb1a46f20145dfec6e4b28b116f191af2bde0e070002ae3765","namespace":"operators","catalogSourceName":"lab","catalogSourceNamespace":"operators","replaces":"acorn.v1.0.0","properties":"{\"properties\":[{\"type\":\"olm.gvk\",\"value\":{\"group\":\"acorn.example.com\",\"kind\":\"Acorn\",\"version\":\"v1\"}},{\"type\":\"olm.package\",\"value\":{\"packageName\":\"acorn\",\"version\":\"1.1.0\"}},{\"type\":\"lab.unready\",\"value\":{}}]}"}'
        name: acorns.acorn.example.com
        sourceName: lab
        sourceNamespace: operators
        version: v1
      status: Present
    - resolving: acorn.v1.1.0
      resource:
        group: ''
        kind: ServiceAccount
        manifest: '{"kind":"ConfigMap","name":"34c023a4c364ecb1a46f20145dfec6e4b28b116f191af2bde0e070002ae3765","namespace":"operators","catalogSourceName":"lab","catalogSourceNamespace":"operators","replaces":"acorn.v1.0.0","properties":"{\"properties\":[{\"type\":\"olm.gvk\",\"value\":{\"group\":\"acorn.example.com\",\"kind\":\"Acorn\",\"version\":\"v1\"}},{\"type\":\"olm.package\",\"value\":{\"packageName\":\"acorn\",\"version\":\"1.1.0\"}},{\"type\":\"lab.unready\",\"value\":{}}]}"}'
        name: acorn
        sourceName: lab
        sourceNamespace: operators
        version: v1
      status: Present
    - resolving: acorn.v1.1.0
      resource:
        group: rbac.authorization.k8s.io
        kind: Role
        manifest: '{"kind":"ConfigMap","name":"34c023a4c364ecb1a46f20145dfec6e4b28b116f191af2bde0e070002ae3765","namespace":"operators","catalogSourceName":"lab","catalogSourceNamespace":"operators","replaces":"acorn.v1.0.0","properties":"{\"properties\":[{\"type\":\"olm.gvk\",\"value\":{\"group\":\"acorn.example.com\",\"kind\":\"Acorn\",\"version\":\"v1\"}},{\"type\":\"olm.package\",\"value\":{\"packageName\":\"acorn\",\"version\":\"1.1.0\"}},{\"type\":\"lab.unready\",\"value\":{}}]}"}'
        name: acorn.v1.1.0-acorn-6P0Z7EMHdEkm5ur0uM1DUaq6OzgKug70mcLaxZ
        sourceName: lab
        sourceNamespace: operators
        version: v1
      status: Created
    - resolving: acorn.v1.1.0
      resource:
        group: rbac.authorization.k8s.io
        kind: RoleBinding
        manifest: '{"kind":"ConfigMap","name":"34c023a4c364ecb1a46f20145dfec6e4b28b116f191af2bde0e070002ae3765","namespace":"operators","catalogSourceName":"lab","catalogSourceNamespace":"operators","replaces":"acorn.v1.0.0","properties":"{\"properties\":[{\"type\":\"olm.gvk\",\"value\":{\"group\":\"acorn.example.com\",\"kind\":\"Acorn\",\"version\":\"v1\"}},{\"type\":\"olm.package\",\"value\":{\"packageName\":\"acorn\",\"version\":\"1.1.0\"}},{\"type\":\"lab.unready\",\"value\":{}}]}"}'
        name: acorn.v1.1.0-acorn-6P0Z7EMHdEkm5ur0uM1DUaq6OzgKug70mcLaxZ
        sourceName: lab
        sourceNamespace: operators
        version: v1
      status: Created
    startTime: '2027-01-02T15:10:11Z'
- apiVersion: operators.coreos.com/v1alpha1
  kind: ClusterServiceVersion
  metadata:
    annotations:
      olm.operatorGroup: group
      olm.operatorNamespace: operators
      olm.targetNamespaces: operators
      operatorframework.io/properties: '{"properties":[{"type":"olm.gvk","value":{"group":"acorn.example.com","kind":"Acorn","version":"v1"}},{"type":"olm.package","value":{"packageName":"acorn","version":"1.0.0"}}]}'
    creationTimestamp: '2027-01-02T15:09:10Z'
    finalizers:
    - operators.coreos.com/csv-cleanup
    generation: 1
    labels:
      olm.managed: 'true'
      operators.coreos.com/acorn.operators: ''
    name: acorn.v1.0.0
    namespace: operators
    resourceVersion: '710'
    uid: 321dc1f6-3fd4-4a97-ab60-62cab4280b46
  spec:
    apiservicedefinitions: {}
    cleanup:
      enabled: false
    customresourcedefinitions:
      owned:
      - kind: Acorn
        name: acorns.acorn.example.com
        version: v1
    displayName: Acorn
    install:
      spec:
        deployments:
        - name: acorn
          spec:
            selector:
              matchLabels:
                app: acorn
            strategy: {}
            template:
              metadata:
                labels:
                  app: acorn
              spec:
                containers:
                - image: registry.example.com/acorn:v1.0.0
                  name: manager
                  resources: {}
                serviceAccountName: acorn
        permissions:
        - rules:
          - apiGroups:
            - ''
            resources:
            - configmaps
            verbs:
            - get
          serviceAccountName: acorn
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
    - lastTransitionTime: '2027-01-02T15:09:10Z'
      lastUpdateTime: '2027-01-02T15:09:10Z'
      message: requirements not yet checked
      phase: Pending
      reason: RequirementsUnknown
    - lastTransitionTime: '2027-01-02T15:09:10Z'
      lastUpdateTime: '2027-01-02T15:09:10Z'
      message: one or more requirements couldn't be found
      phase: Pending
      reason: RequirementsNotMet
    - lastTransitionTime: '2027-01-02T15:09:13Z'
      lastUpdateTime: '2027-01-02T15:09:13Z'
      message: all requirements found, attempting install
      phase: InstallReady
      reason: AllRequirementsMet
    - lastTransitionTime: '2027-01-02T15:09:13Z'
      lastUpdateTime: '2027-01-02T15:09:13Z'
      message: waiting for install components to report healthy
      phase: Installing
      reason: InstallSucceeded
    - lastTransitionTime: '2027-01-02T15:09:13Z'
      lastUpdateTime: '2027-01-02T15:09:13Z'
      message: install strategy completed with no errors
      phase: Succeeded
      reason: InstallSucceeded
    - lastTransitionTime: '2027-01-02T15:10:12Z'
      lastUpdateTime: '2027-01-02T15:10:12Z'
      message: 'being replaced by csv: acorn.v1.1.0'
      phase: Replacing
      reason: BeingReplaced
    lastTransitionTime: '2027-01-02T15:10:12Z'
    lastUpdateTime: '2027-01-02T15:10:12Z'
    message: 'being replaced by csv: acorn.v1.1.0'
    phase: Replacing
    reason: BeingReplaced
    requirementStatus:
    - group: apiextensions.k8s.io
      kind: CustomResourceDefinition
      message: CRD is present and Established condition is true
      name: acorns.acorn.example.com
      status: Present
      uuid: f5e959d5-8787-4cf7-979d-863781c598ff
      version: v1
- apiVersion: operators.coreos.com/v1alpha1
  kind: ClusterServiceVersion
  metadata:
    annotations:
      olm.operatorGroup: group
      olm.operatorNamespace: operators
      olm.targetNamespaces: operators
      operatorframework.io/properties: '{"properties":[{"type":"olm.gvk","value":{"group":"birch.example.com","kind":"Birch","version":"v1"}},{"type":"olm.package","value":{"packageName":"birch","version":"1.0.0"}}]}'
    creationTimestamp: '2027-01-02T15:09:28Z'
    finalizers:
    - operators.coreos.com/csv-cleanup
    generation: 1
    labels:
      olm.managed: 'true'
      operators.coreos.com/birch.operators: ''
    name: birch.v1.0.0
    namespace: operators
    resourceVersion: '604'
    uid: 36605d1d-ef72-402f-8b51-81da3ea503cf
  spec:
    apiservicedefinitions: {}
    cleanup:
      enabled: false
    customresourcedefinitions:
      owned:
      - kind: Birch
        name: birchs.birch.example.com
        version: v1
    displayName: Birch
    install:
      spec:
        deployments:
        - name: birch
          spec:
            selector:
              matchLabels:
                app: birch
            strategy: {}
            template:
              metadata:
                labels:
                  app: birch
              spec:
                containers:
                - image: registry.example.com/birch:v1.0.0
                  name: manager
                  resources: {}
                serviceAccountName: birch
        permissions:
        - rules:
          - apiGroups:
            - ''
            resources:
            - configmaps
            verbs:
            - get
          serviceAccountName: birch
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
    - lastTransitionTime: '2027-01-02T15:09:28Z'
      lastUpdateTime: '2027-01-02T15:09:28Z'
      message: requirements not yet checked
      phase: Pending
      reason: RequirementsUnknown
    - lastTransitionTime: '2027-01-02T15:09:28Z'
      lastUpdateTime: '2027-01-02T15:09:28Z'
      message: one or more requirements couldn't be found
      phase: Pending
      reason: RequirementsNotMet
    - lastTransitionTime: '2027-01-02T15:09:30Z'
      lastUpdateTime: '2027-01-02T15:09:30Z'
      message: all requirements found, attempting install
      phase: InstallReady
      reason: AllRequirementsMet
    - lastTransitionTime: '2027-01-02T15:09:30Z'
      lastUpdateTime: '2027-01-02T15:09:30Z'
      message: waiting for install components to report healthy
      phase: Installing
      reason: InstallSucceeded
    - lastTransitionTime: '2027-01-02T15:09:30Z'
      lastUpdateTime: '2027-01-02T15:09:30Z'
      message: install strategy completed with no errors
      phase: Succeeded
      reason: InstallSucceeded
    lastTransitionTime: '2027-01-02T15:09:30Z'
    lastUpdateTime: '2027-01-02T15:09:30Z'
    message: install strategy completed with no errors
    phase: Succeeded
    reason: InstallSucceeded
    requirementStatus:
    - group: apiextensions.k8s.io
      kind: CustomResourceDefinition
      message: CRD is present and Established condition is true
      name: birchs.birch.example.com
      status: Present
      uuid: bd091071-61c2-410f-bfde-70bb3f2e75f1
      version: v1
kind: List
