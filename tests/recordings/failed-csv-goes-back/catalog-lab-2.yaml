defaultChannel: stable
name: acorn
schema: olm.package
---
defaultChannel: stable
name: birch
schema: olm.package
---
entries:
- name: acorn.v1.0.0
- name: acorn.v1.1.0
  replaces: acorn.v1.0.0
name: stable
package: acorn
schema: olm.channel
---
entries:
- name: birch.v1.0.0
name: stable
package: birch
schema: olm.channel
---
image: registry.example.com/acorn-bundle:v1.0.0
name: acorn.v1.0.0
package: acorn
properties:
- type: olm.gvk
  value:
    group: acorn.example.com
    kind: Acorn
    version: v1
- type: olm.package
  value:
    packageName: acorn
    version: 1.0.0
- type: olm.csv.metadata
  value:
    displayName: Acorn
    installModes:
    - supported: true
      type: OwnNamespace
    - supported: true
      type: SingleNamespace
    - supported: true
      type: AllNamespaces
schema: olm.bundle
---
image: registry.example.com/birch-bundle:v1.0.0
name: birch.v1.0.0
package: birch
properties:
- type: olm.gvk
  value:
    group: birch.example.com
    kind: Birch
    version: v1
- type: olm.package
  value:
    packageName: birch
    version: 1.0.0
- type: olm.csv.metadata
  value:
    displayName: Birch
    installModes:
    - supported: true
      type: OwnNamespace
    - supported: true
      type: SingleNamespace
    - supported: true
      type: AllNamespaces
schema: olm.bundle
---
image: registry.example.com/acorn-bundle:v1.1.0
name: acorn.v1.1.0
package: acorn
properties:
- type: olm.gvk
  value:
    group: acorn.example.com
    kind: Acorn
    version: v1
- type: olm.package
  value:
    packageName: acorn
    version: 1.1.0
- type: lab.unready
  value: {}
- type: olm.csv.metadata
  value:
    displayName: Acorn
    installModes:
    - supported: true
      type: OwnNamespace
    - supported: true
      type: SingleNamespace
    - supported: true
      type: AllNamespaces
schema: olm.bundle
