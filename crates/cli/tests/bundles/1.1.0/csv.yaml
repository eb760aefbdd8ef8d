apiVersion: operators.coreos.com/v1alpha1
kind: ClusterServiceVersion
metadata:
  name: acorn.v1.1.0
spec:
  version: 1.1.0
  minKubeVersion: 1.30.0
  installModes:
  - {type: AllNamespaces, supported: true}
  customresourcedefinitions:
    owned:
    - {name: databases.acorn.example.com, kind: Database, version: v1}
  install:
    strategy: deployment
    spec:
      clusterPermissions:
      - serviceAccountName: acorn
        rules:
        - apiGroups: [acorn.example.com]
          resources: [databases, databases/status]
          verbs: ["*"]
        - apiGroups: [apps]
          resources: [statefulsets]
          verbs: [create, get, list, update, watch]
        - apiGroups: [""]
          resources: [secrets]
          verbs: [get, list]
        - apiGroups: [batch]
          resources: [cronjobs, jobs]
          verbs: [create, delete, get]
      deployments:
      - name: acorn
        spec:
          template:
            spec:
              serviceAccountName: acorn
              containers:
              - name: manager
                image: registry.example.com/acorn:1.1.0
