defaultChannel: stable
name: cedar
schema: olm.package
---
entries:
- name: cedar.v1.0.0
name: stable
package: cedar
schema: olm.channel
---
image: registry.example.com/cedar-bundle:v1.0.0
name: cedar.v1.0.0
package: cedar
properties:
- type: olm.gvk
  value:
    group: cedar.example.com
    kind: Cedar
    version: v1
- type: olm.package
  value:
    packageName: cedar
    version: 1.0.0
- type: olm.csv.metadata
  value:
    displayName: Cedar
    installModes:
    - supported: true
      type: OwnNamespace
    - supported: true
      type: SingleNamespace
    - supported: true
      type: AllNamespaces
schema: olm.bundle
