---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.23.0
  name: hawserapps.hawser.dev
spec:
  group: hawser.dev
  names:
    kind: HawserApp
    listKind: HawserAppList
    plural: hawserapps
    shortNames:
    - happ
    singular: hawserapp
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .status.conditions[?(@.type=="Synced")].status
      name: Synced
      type: string
    - jsonPath: .status.conditions[?(@.type=="Healthy")].reason
      name: Health
      type: string
    - jsonPath: .status.conditions[?(@.type=="Drifted")].status
      name: Drifted
      type: string
    - jsonPath: .status.conditions[?(@.type=="Ready")].reason
      name: Reason
      type: string
    - jsonPath: .status.shortCommit
      name: Commit
      type: string
    - jsonPath: .status.objects
      name: Objects
      type: integer
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    - jsonPath: .status.revision
      name: Revision
      priority: 1
      type: string
    - jsonPath: .spec.source.path
      name: Path
      priority: 1
      type: string
    - jsonPath: .status.conditions[?(@.type=="Ready")].message
      name: Message
      priority: 1
      type: string
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: HawserApp keeps a set of objects equal to a folder in Git, to
          an OCI artifact or to a chart.
        properties:
          apiVersion:
            description: |-
              APIVersion defines the versioned schema of this representation of an object.
              Servers should convert recognized schemas to the latest internal value, and
              may reject unrecognized values.
              More info: https://git.k8s.io/community/contributors/devel/sig-architecture/api-conventions.md#resources
            type: string
          kind:
            description: |-
              Kind is a string value representing the REST resource this object represents.
              Servers may infer this from the endpoint the client submits requests to.
              Cannot be updated.
              In CamelCase.
              More info: https://git.k8s.io/community/contributors/devel/sig-architecture/api-conventions.md#types-kinds
            type: string
          metadata:
            type: object
          spec:
            description: Spec says what to sync, where to, and how.
            properties:
              approval:
                description: Approval makes changes wait for a person.
                properties:
                  when:
                    description: |-
                      When is Always, which is the default, or a CEL expression over plan.creates,
                      plan.updates, plan.deletes, plan.hooks, plan.untested and plan.objects.
                    maxLength: 4096
                    type: string
                type: object
              deletionPolicy:
                description: |-
                  DeletionPolicy says what happens to the objects when the App is deleted.
                  The default is Delete.
                enum:
                - Delete
                - Orphan
                type: string
              dependsOn:
                description: DependsOn lists Apps that must be Ready before this one
                  applies a change.
                items:
                  description: Dependency names another App.
                  properties:
                    condition:
                      description: 'Condition is what the other App must be: Ready,
                        which is the default, or only Synced.'
                      enum:
                      - Ready
                      - Synced
                      type: string
                    name:
                      maxLength: 253
                      minLength: 1
                      type: string
                    namespace:
                      description: Namespace is by default this App's.
                      maxLength: 63
                      type: string
                  required:
                  - name
                  type: object
                maxItems: 64
                type: array
              drift:
                description: Drift says what happens when an object is changed in
                  the cluster.
                properties:
                  ignore:
                    description: Ignore lists fields that are set when an object is
                      created, and then left as the cluster has them.
                    items:
                      description: IgnoreRule names fields of some objects. A selector
                        that is left out matches any object.
                      properties:
                        group:
                          type: string
                        kind:
                          type: string
                        name:
                          type: string
                        namespace:
                          type: string
                        paths:
                          description: Paths are JSON pointers, such as /spec/replicas.
                            A * stands for any index, or for any characters within
                            one key.
                          items:
                            maxLength: 1024
                            pattern: ^(/([^/~]|~[01])+)+$
                            type: string
                          maxItems: 256
                          minItems: 1
                          type: array
                      required:
                      - paths
                      type: object
                    maxItems: 256
                    type: array
                  mode:
                    description: Mode is Correct by default.
                    enum:
                    - Correct
                    - Report
                    - Disabled
                    type: string
                type: object
              health:
                description: Health says what ready means, and how long to wait for
                  it.
                properties:
                  checks:
                    description: Checks replace the built-in judgement of some kinds.
                    items:
                      description: HealthCheck judges a kind with CEL expressions
                        over self, metadata, spec, status and data.
                      properties:
                        apiVersion:
                          pattern: ^([^/]+/)?v[^/]+$
                          type: string
                        failed:
                          description: Failed is true of an object that will not get
                            ready by waiting.
                          maxLength: 4096
                          type: string
                        kind:
                          minLength: 1
                          type: string
                        ready:
                          description: Ready is true of an object that works.
                          maxLength: 4096
                          minLength: 1
                          type: string
                      required:
                      - apiVersion
                      - kind
                      - ready
                      type: object
                    maxItems: 64
                    type: array
                    x-kubernetes-list-map-keys:
                    - apiVersion
                    - kind
                    x-kubernetes-list-type: map
                  timeout:
                    description: Timeout is how long an object may be Updating before
                      it is in trouble. The default is 5m.
                    maxLength: 32
                    type: string
                    x-kubernetes-validations:
                    - message: must be a duration of at least 1s, such as 5m
                      rule: duration(self) >= duration('1s')
                type: object
              images:
                description: Images has container images follow their registries.
                  What they resolve to is part of the revision.
                items:
                  description: ImagePolicy has a container image follow its registry.
                  properties:
                    minAge:
                      description: MinAge passes over an image that was built less
                        long ago.
                      maxLength: 32
                      type: string
                      x-kubernetes-validations:
                      - message: must be a duration, such as 1h
                        rule: duration(self) >= duration('0s')
                    name:
                      description: Name is the image as the manifests have it, without
                        a tag.
                      maxLength: 512
                      minLength: 1
                      type: string
                    pattern:
                      description: Pattern is a regular expression with one group.
                        It follows the tag in which that group is highest.
                      maxLength: 256
                      type: string
                    secretRef:
                      description: SecretRef names the Secret with the registry's
                        credentials.
                      properties:
                        name:
                          maxLength: 253
                          pattern: ^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$
                          type: string
                      required:
                      - name
                      type: object
                    semver:
                      description: Semver follows the highest tag in a range, such
                        as 1.x.
                      maxLength: 256
                      type: string
                    tag:
                      description: Tag follows the digest of one tag.
                      maxLength: 128
                      type: string
                  required:
                  - name
                  type: object
                  x-kubernetes-validations:
                  - message: set exactly one of semver, pattern and tag
                    rule: '[has(self.semver), has(self.pattern), has(self.tag)].exists_one(set,
                      set)'
                maxItems: 32
                type: array
                x-kubernetes-list-map-keys:
                - name
                x-kubernetes-list-type: map
              notify:
                description: Notify lists who is told of changes in the App's state.
                items:
                  description: Notify is a receiver of commit statuses, messages or
                    alerts.
                  properties:
                    address:
                      description: |-
                        Address is the URL to post to, or the root of an Alertmanager or of a Git host's API. The last by
                        default follows from source.url. An address in the Secret wins.
                      maxLength: 2048
                      pattern: ^https?://[^/ ]
                      type: string
                    events:
                      description: Events chooses among the messages. The default
                        is all.
                      items:
                        description: NotifyEvent is the part of an App's state that
                          a message is about.
                        enum:
                        - Sync
                        - Health
                        - Drift
                        type: string
                      maxItems: 3
                      type: array
                      x-kubernetes-list-type: set
                    secretRef:
                      description: SecretRef names the Secret with the entries "token"
                        and "address". An Alertmanager needs none.
                      properties:
                        name:
                          maxLength: 253
                          pattern: ^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$
                          type: string
                      required:
                      - name
                      type: object
                    type:
                      description: NotifyType is a kind of receiver.
                      enum:
                      - GitHub
                      - GitLab
                      - Gitea
                      - Slack
                      - Webhook
                      - Alertmanager
                      type: string
                  required:
                  - type
                  type: object
                  x-kubernetes-validations:
                  - message: events are only for Slack, Webhook and Alertmanager
                    rule: '!has(self.events) || self.type in [''Slack'', ''Webhook'',
                      ''Alertmanager'']'
                  - message: Alertmanager gets only the events Sync and Health
                    rule: '!has(self.events) || self.type != ''Alertmanager'' || self.events.all(e,
                      e != ''Drift'')'
                  - message: set secretRef; only an Alertmanager with an address needs
                      none
                    rule: has(self.secretRef) || (self.type == 'Alertmanager' && has(self.address))
                maxItems: 16
                type: array
              onFailure:
                description: OnFailure says what happens when a new revision fails.
                  The default is Halt.
                enum:
                - Halt
                - Rollback
                type: string
              previousNames:
                description: PreviousNames lists Apps of this namespace whose objects
                  this one takes over. They stop syncing.
                items:
                  maxLength: 253
                  pattern: ^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$
                  type: string
                maxItems: 16
                type: array
                x-kubernetes-list-type: set
              promotion:
                description: Promotion makes changes wait until they are proven elsewhere.
                properties:
                  after:
                    description: After lists the Apps that must all have proven the
                      commit.
                    items:
                      description: Upstream names an App, or selects several.
                      properties:
                        matchLabels:
                          additionalProperties:
                            type: string
                          description: MatchLabels must select at least one App.
                          maxProperties: 16
                          minProperties: 1
                          type: object
                        name:
                          maxLength: 253
                          minLength: 1
                          type: string
                        namespace:
                          description: Namespace is by default this App's.
                          maxLength: 63
                          type: string
                      type: object
                      x-kubernetes-validations:
                      - message: set exactly one of name and matchLabels
                        rule: has(self.name) != has(self.matchLabels)
                    maxItems: 64
                    type: array
                  checks:
                    description: Checks names the commit statuses that must be green.
                      They are read from the Git host in spec.notify.
                    items:
                      maxLength: 255
                      minLength: 1
                      type: string
                    maxItems: 16
                    type: array
                    x-kubernetes-list-type: set
                  group:
                    description: Group limits how many Apps take a change at once.
                    properties:
                      maxUpdating:
                        anyOf:
                        - type: integer
                        - type: string
                        description: |-
                          MaxUpdating is a count, or a share of the members that is rounded down to no less than one.
                          The default is 1. If members disagree, the smallest holds.
                        maxLength: 4
                        x-kubernetes-int-or-string: true
                        x-kubernetes-validations:
                        - message: must be a count of at least 1, or a share such
                            as 10%
                          rule: 'type(self) == int ? self >= 1 : self.matches(''^([1-9][0-9]?|100)%$'')'
                      name:
                        maxLength: 253
                        minLength: 1
                        type: string
                    required:
                    - name
                    type: object
                  soak:
                    description: |-
                      Soak is how long they must have been Ready with it, without a break. It is also
                      how long this App must be, before its Git host gets the commit status "proven".
                    maxLength: 32
                    type: string
                    x-kubernetes-validations:
                    - message: must be a duration, such as 2h
                      rule: duration(self) >= duration('0s')
                type: object
              prune:
                description: Prune says what happens to objects that leave Git.
                properties:
                  allowEmpty:
                    description: AllowEmpty lets a render with no objects prune without
                      confirmation.
                    type: boolean
                  enabled:
                    description: Enabled deletes them. The default is true.
                    type: boolean
                  maxPercent:
                    description: |-
                      MaxPercent holds a prune of more than 10 objects that takes more than this
                      share of the last completed sync's. The default is 50.
                    format: int32
                    maximum: 100
                    minimum: 0
                    type: integer
                type: object
              render:
                description: Render says how files become objects.
                properties:
                  decrypt:
                    description: Decrypt names the age keys for files that are encrypted
                      with SOPS.
                    properties:
                      secretRef:
                        description: LocalRef names an object in the App's namespace.
                        properties:
                          name:
                            maxLength: 253
                            pattern: ^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$
                            type: string
                        required:
                        - name
                        type: object
                    required:
                    - secretRef
                    type: object
                  exclude:
                    description: Exclude lists patterns of plain files to leave out,
                      relative to the path.
                    items:
                      type: string
                    type: array
                  helm:
                    description: Helm names a chart, or adds settings to the one at
                      the path.
                    properties:
                      chart:
                        description: Chart is a name in the repository below; or else
                          a path, a tarball's URL or oci://...
                        type: string
                      crds:
                        description: CRDs says what happens to the files in the chart's
                          crds/. The default is Update.
                        enum:
                        - Update
                        - Create
                        - Skip
                        type: string
                      ignoreMissingValuesFiles:
                        description: IgnoreMissingValuesFiles passes over those that
                          do not exist.
                        type: boolean
                      releaseName:
                        description: ReleaseName is by default the App's name.
                        maxLength: 53
                        type: string
                      repository:
                        description: Repository is http://, https:// or oci://.
                        type: string
                      secretRef:
                        description: SecretRef names the Secret with the chart repository's
                          credentials.
                        properties:
                          name:
                            maxLength: 253
                            pattern: ^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$
                            type: string
                        required:
                        - name
                        type: object
                      skipSchemaValidation:
                        description: SkipSchemaValidation does not check the values
                          against the chart's values.schema.json.
                        type: boolean
                      valuesFiles:
                        description: ValuesFiles are relative to the path, or with
                          no source to the chart. Later ones win, and valuesFrom and
                          values override them.
                        items:
                          type: string
                        type: array
                      verify:
                        description: Verify refuses a chart at oci:// that is not
                          signed by one of the cosign public keys in a Secret.
                        properties:
                          secretRef:
                            description: LocalRef names an object in the App's namespace.
                            properties:
                              name:
                                maxLength: 253
                                pattern: ^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$
                                type: string
                            required:
                            - name
                            type: object
                        required:
                        - secretRef
                        type: object
                      version:
                        description: Version is exact, or a range such as 1.x, which
                          is polled on the schedule.
                        type: string
                      wait:
                        description: Wait starts the post-install and post-upgrade
                          hooks only once every object is ready. The default is true.
                        type: boolean
                    type: object
                    x-kubernetes-validations:
                    - message: a repository needs a chart and a version
                      rule: '!has(self.repository) || size(self.repository) == 0 ||
                        (has(self.chart) && has(self.version))'
                  inputs:
                    additionalProperties:
                      description: Input is a list that templates can range over.
                      properties:
                        clusters:
                          description: Clusters selects kubeconfig Secrets in the
                            App's namespace. Each entry has a Secret's name, labels
                            and annotations.
                          properties:
                            matchLabels:
                              additionalProperties:
                                type: string
                              maxProperties: 16
                              minProperties: 1
                              type: object
                          required:
                          - matchLabels
                          type: object
                        files:
                          description: Files are such patterns for YAML or JSON files.
                            Each entry has a name, a path and the file's data.
                          items:
                            type: string
                          maxItems: 64
                          minItems: 1
                          type: array
                        folders:
                          description: |-
                            Folders are patterns, which start at the path or with a slash at the repository's root, and exclude with a leading !.
                            Each entry has a name and a path.
                          items:
                            type: string
                          maxItems: 64
                          minItems: 1
                          type: array
                        pullRequests:
                          description: PullRequests selects open pull requests. Each
                            entry has a number, a branch, a base, a commit and labels.
                          properties:
                            address:
                              description: Address is the root of the host's API,
                                which by default follows from the URL. An address
                                in the Secret wins.
                              maxLength: 2048
                              pattern: ^https?://[^/ ]
                              type: string
                            forks:
                              description: Forks includes the pull requests from other
                                repositories, which anyone may be able to open.
                              type: boolean
                            labels:
                              description: Labels are those that a pull request must
                                all have.
                              items:
                                pattern: ^[^\n]+$
                                type: string
                              maxItems: 16
                              type: array
                            secretRef:
                              description: SecretRef names the Secret with the entry
                                token, or password. The default is the source's, on
                                the source's own server.
                              properties:
                                name:
                                  maxLength: 253
                                  pattern: ^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$
                                  type: string
                              required:
                              - name
                              type: object
                            type:
                              description: GitHostType is a make of Git host.
                              enum:
                              - GitHub
                              - GitLab
                              - Gitea
                              type: string
                            url:
                              description: URL is the repository's. The default is
                                source.url.
                              maxLength: 2048
                              type: string
                          required:
                          - type
                          type: object
                      type: object
                      x-kubernetes-validations:
                      - message: set exactly one of folders, files, clusters and pullRequests
                        rule: '[has(self.folders), has(self.files), has(self.clusters),
                          has(self.pullRequests)].exists_one(set, set)'
                    description: Inputs are lists for templates, which see each as
                      .Inputs.NAME.
                    maxProperties: 16
                    type: object
                  kustomize:
                    description: Kustomize is applied on top of any renderer's output.
                    properties:
                      annotations:
                        additionalProperties:
                          type: string
                        description: Annotations are added to each object.
                        type: object
                      components:
                        description: Components are folders, relative to the path.
                        items:
                          type: string
                        type: array
                      images:
                        items:
                          description: Image replaces an image's name, tag or digest.
                          properties:
                            digest:
                              type: string
                            name:
                              type: string
                            newName:
                              type: string
                            newTag:
                              type: string
                          required:
                          - name
                          type: object
                        type: array
                      labels:
                        additionalProperties:
                          type: string
                        description: Labels are added to each object. Selectors and
                          Pod templates stay as they are.
                        type: object
                      namePrefix:
                        description: NamePrefix goes before the name of each object,
                          and of what refers to it.
                        type: string
                      nameSuffix:
                        description: NameSuffix goes after it.
                        type: string
                      patches:
                        items:
                          description: Patch is a strategic merge patch or a JSON
                            patch.
                          properties:
                            patch:
                              type: string
                            target:
                              description: PatchTarget selects the objects to patch.
                              properties:
                                annotationSelector:
                                  type: string
                                group:
                                  type: string
                                kind:
                                  type: string
                                labelSelector:
                                  type: string
                                name:
                                  type: string
                                namespace:
                                  type: string
                                version:
                                  type: string
                              type: object
                          required:
                          - patch
                          type: object
                        type: array
                    type: object
                  phasesFromNames:
                    description: PhasesFromNames puts the objects of a plain file
                      such as 10-db.yaml in phase 10.
                    type: boolean
                  subfolders:
                    description: Subfolders reads the plain files below the path too.
                      The default is true. It does not concern kustomizations or charts.
                    type: boolean
                  substitute:
                    description: Substitute replaces ${VAR} in the objects with the
                      top-level values, as Flux's postBuild does.
                    properties:
                      enabled:
                        type: boolean
                      in:
                        description: In says where variables are replaced. The default
                          is Objects.
                        enum:
                        - Objects
                        - Values
                        type: string
                    type: object
                  templates:
                    description: Templates runs the files that are marked as templates,
                      or end in .tmpl. The default is true. It does not concern charts.
                    type: boolean
                  values:
                    description: Values are the .Values of templates. They override
                      valuesFrom.
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                  valuesFrom:
                    description: ValuesFrom reads values from ConfigMaps and Secrets.
                      Later entries win.
                    items:
                      description: ValuesSource is a ConfigMap or a Secret that holds
                        values.
                      properties:
                        configMapRef:
                          description: LocalRef names an object in the App's namespace.
                          properties:
                            name:
                              maxLength: 253
                              pattern: ^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$
                              type: string
                          required:
                          - name
                          type: object
                        key:
                          description: |-
                            Key names an entry that holds a YAML mapping. The default is values.yaml
                            where there is such an entry; otherwise each entry is one string value.
                          type: string
                        optional:
                          description: Optional lets the object or the key be absent.
                          type: boolean
                        secretRef:
                          description: LocalRef names an object in the App's namespace.
                          properties:
                            name:
                              maxLength: 253
                              pattern: ^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$
                              type: string
                          required:
                          - name
                          type: object
                        targetPath:
                          description: TargetPath makes the entry one value, at a
                            path such as auth.password or users[0].name. It overrides
                            all other values.
                          maxLength: 250
                          pattern: ^([-a-zA-Z0-9_./\\]|\[[0-9]{1,4}\])+$
                          type: string
                      type: object
                      x-kubernetes-validations:
                      - message: set exactly one of configMapRef and secretRef
                        rule: has(self.configMapRef) != has(self.secretRef)
                      - message: targetPath needs a key
                        rule: '!has(self.targetPath) || has(self.key)'
                    maxItems: 64
                    type: array
                type: object
              schedule:
                description: |-
                  Schedule says how often the source is polled: a duration of at least 1s, or five
                  cron fields with an optional CRON_TZ= prefix. The default is 1m.
                maxLength: 256
                type: string
                x-kubernetes-validations:
                - message: must be a duration of at least 1s, such as 1m, or cron,
                    such as '*/5 * * * *'
                  rule: 'self.matches(''^([0-9]+([.][0-9]+)?(ms|s|m|h))+$'') ? duration(self)
                    >= duration(''1s'') : self.matches(''^((CRON_)?TZ=[^ ]+ +)?(@[a-z]+(
                    +[^ ]+)?|[^ ]+( +[^ ]+){4})$'')'
              source:
                description: Source is the folder in Git, or in an OCI artifact. An
                  App whose chart is downloaded needs none.
                properties:
                  path:
                    description: Path is the folder to render. The default is the
                      root.
                    maxLength: 4096
                    type: string
                  ref:
                    description: |-
                      Ref is a branch, a tag, a commit hash or refs/... The default is the remote's HEAD.
                      For an artifact it is a tag or sha256:HEX, and the default is latest.
                    maxLength: 1024
                    type: string
                  secretRef:
                    description: SecretRef names the Secret with the credentials.
                    properties:
                      name:
                        maxLength: 253
                        pattern: ^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$
                        type: string
                    required:
                    - name
                    type: object
                  semver:
                    description: Semver follows the highest tag in a range, such as
                      ">=1.2 <2".
                    maxLength: 256
                    type: string
                  submodules:
                    description: Submodules fetches the repository's submodules too.
                    type: boolean
                  url:
                    description: URL is https://, http://, ssh:// or user@host:path
                      for Git, and oci://host/path for an artifact.
                    maxLength: 2048
                    type: string
                    x-kubernetes-validations:
                    - message: must be https://, http://, ssh:// or user@host:path,
                        or oci://
                      rule: 'self.matches(''^(https?|ssh|oci)://[^/ ]'') || (self.matches(''^[^/:
                        ]+:[^ ]'') && !self.contains(''://'') && !self.startsWith(''file:''))'
                  verify:
                    description: Verify refuses a commit that is not signed by one
                      of the keys in a Secret. For an artifact they are cosign public
                      keys.
                    properties:
                      secretRef:
                        description: LocalRef names an object in the App's namespace.
                        properties:
                          name:
                            maxLength: 253
                            pattern: ^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$
                            type: string
                        required:
                        - name
                        type: object
                    required:
                    - secretRef
                    type: object
                  webhook:
                    description: Webhook makes a push that the Git host announces
                      cause a poll at once.
                    properties:
                      secretRef:
                        description: SecretRef names the Secret whose entry "token"
                          signs them.
                        properties:
                          name:
                            maxLength: 253
                            pattern: ^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$
                            type: string
                        required:
                        - name
                        type: object
                    required:
                    - secretRef
                    type: object
                required:
                - url
                type: object
                x-kubernetes-validations:
                - message: webhook and submodules are for Git
                  rule: '!self.url.startsWith(''oci://'') || !(has(self.webhook) ||
                    (has(self.submodules) && self.submodules))'
                - message: set at most one of ref and semver
                  rule: '!has(self.semver) || !has(self.ref)'
              suspend:
                description: Suspend stops all changes to the App's objects, and cancels
                  a running sync.
                type: boolean
              target:
                description: Target says where objects go.
                properties:
                  copySecrets:
                    description: CopySecrets keeps copies of Secrets of the App's
                      namespace in others.
                    items:
                      description: SecretCopy names a Secret, and where it is copied
                        to.
                      properties:
                        name:
                          maxLength: 253
                          pattern: ^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$
                          type: string
                        namespaces:
                          description: Namespaces may hold "*", for all that exist
                            and all that are made later.
                          items:
                            pattern: ^([*]|[a-z0-9]([-a-z0-9]*[a-z0-9])?)$
                            type: string
                          minItems: 1
                          type: array
                      required:
                      - name
                      - namespaces
                      type: object
                    type: array
                    x-kubernetes-list-map-keys:
                    - name
                    x-kubernetes-list-type: map
                  createNamespaces:
                    description: CreateNamespaces are made if they are absent, and
                      never pruned.
                    items:
                      description: NamespaceName is the name of a namespace.
                      maxLength: 63
                      pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                      type: string
                    type: array
                    x-kubernetes-list-type: set
                  forceNamespace:
                    description: ForceNamespace moves every namespaced object there.
                    type: boolean
                  kubeconfigSecretRef:
                    description: KubeconfigSecretRef names the kubeconfig of another
                      cluster to apply to.
                    properties:
                      key:
                        description: Key is by default value, value.yaml or kubeconfig.
                        type: string
                      name:
                        maxLength: 253
                        pattern: ^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$
                        type: string
                    required:
                    - name
                    type: object
                  mapNamespaces:
                    additionalProperties:
                      description: NamespaceName is the name of a namespace.
                      maxLength: 63
                      pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                      type: string
                    description: MapNamespaces moves the objects of one namespace
                      to another.
                    maxProperties: 256
                    type: object
                  namespace:
                    description: Namespace is for objects that name none. The default
                      is the App's.
                    maxLength: 63
                    pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                    type: string
                  serviceAccount:
                    description: ServiceAccount, of the App's namespace, is impersonated
                      for all the App's reads and writes.
                    maxLength: 253
                    pattern: ^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$
                    type: string
                type: object
                x-kubernetes-validations:
                - message: set at most one of forceNamespace and mapNamespaces
                  rule: '!has(self.forceNamespace) || !self.forceNamespace || !has(self.mapNamespaces)
                    || size(self.mapNamespaces) == 0'
              timeout:
                description: Timeout bounds one attempt to sync. The default is 10m.
                maxLength: 32
                type: string
                x-kubernetes-validations:
                - message: must be a duration of at least 1s, such as 10m
                  rule: duration(self) >= duration('1s')
              windows:
                description: Windows say when changes may be applied.
                items:
                  description: Window is a recurring span of time. A Deny window wins;
                    with any Allow window, one must be open.
                  properties:
                    duration:
                      maxLength: 32
                      type: string
                      x-kubernetes-validations:
                      - message: must be a duration of at least 1s, such as 8h
                        rule: duration(self) >= duration('1s')
                    kind:
                      description: WindowKind says whether a window allows changes
                        or denies them.
                      enum:
                      - Allow
                      - Deny
                      type: string
                    name:
                      description: Name is for status.
                      maxLength: 63
                      type: string
                    schedule:
                      description: 'Schedule is when it starts: five cron fields,
                        with an optional CRON_TZ= prefix.'
                      maxLength: 256
                      type: string
                  required:
                  - duration
                  - kind
                  - schedule
                  type: object
                maxItems: 32
                type: array
            type: object
            x-kubernetes-validations:
            - message: set source, or name a chart to download in render.helm
              rule: has(self.source) || (has(self.render) && has(self.render.helm)
                && has(self.render.helm.chart) && (self.render.helm.chart.contains('://')
                || (has(self.render.helm.repository) && size(self.render.helm.repository)
                > 0)))
            - message: render.inputs are for the templates of a source
              rule: has(self.source) || !has(self.render) || !has(self.render.inputs)
            - message: an App with promotion.after takes its images from those Apps;
                set minAge there, or use promotion.soak
              rule: '!has(self.images) || !has(self.promotion) || !has(self.promotion.after)
                || self.images.all(i, !has(i.minAge))'
          status:
            default:
              observedGeneration: -1
            description: |-
              Status is the agent's report. It is never evidence of what the App owns.
              It has one writer, so the server is spared tracking who owns each field.
            properties:
              agentNamespace:
                description: AgentNamespace holds the Lease hawser-heartbeat. Unless
                  that is current, no agent is keeping this status true.
                type: string
              attemptedCommit:
                description: AttemptedCommit is the commit of the newest sync, whatever
                  its result.
                type: string
              chart:
                description: Chart is that revision's chart.
                properties:
                  digest:
                    description: Digest is that of the archive. A chart in Git has
                      none.
                    type: string
                  name:
                    type: string
                  version:
                    type: string
                required:
                - name
                type: object
              commit:
                description: |-
                  Commit is the newest commit that the cluster is known to match. For an OCI artifact it is the digest,
                  and with no source the chart's version. So are the other commits in status.
                type: string
              completed:
                description: Completed is true if the newest sync reached its end.
                  An outage of Git leaves it as it is.
                type: boolean
              conditions:
                items:
                  description: Condition contains details for one aspect of the current
                    state of this API Resource.
                  properties:
                    lastTransitionTime:
                      description: |-
                        lastTransitionTime is the last time the condition transitioned from one status to another.
                        This should be when the underlying condition changed.  If that is not known, then using the time when the API field changed is acceptable.
                      format: date-time
                      type: string
                    message:
                      description: |-
                        message is a human readable message indicating details about the transition.
                        This may be an empty string.
                      maxLength: 32768
                      type: string
                    observedGeneration:
                      description: |-
                        observedGeneration represents the .metadata.generation that the condition was set based upon.
                        For instance, if .metadata.generation is currently 12, but the .status.conditions[x].observedGeneration is 9, the condition is out of date
                        with respect to the current state of the instance.
                      format: int64
                      minimum: 0
                      type: integer
                    reason:
                      description: |-
                        reason contains a programmatic identifier indicating the reason for the condition's last transition.
                        Producers of specific condition types may define expected values and meanings for this field,
                        and whether the values are considered a guaranteed API.
                        The value should be a CamelCase string.
                        This field may not be empty.
                      maxLength: 1024
                      minLength: 1
                      pattern: ^[A-Za-z]([A-Za-z0-9_,:]*[A-Za-z0-9_])?$
                      type: string
                    status:
                      description: status of the condition, one of True, False, Unknown.
                      enum:
                      - "True"
                      - "False"
                      - Unknown
                      type: string
                    type:
                      description: type of condition in CamelCase or in foo.example.com/CamelCase.
                      maxLength: 316
                      pattern: ^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?(([A-Za-z0-9][-A-Za-z0-9_.]*)?[A-Za-z0-9])$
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
              confidential:
                description: Confidential is true if any of the objects may hold a
                  secret, so that no message quotes one.
                type: boolean
              digest:
                description: Digest covers the objects of commit. It is keyed, so
                  it differs between Apps.
                type: string
              drift:
                description: Drift lists the first of the objects that differ from
                  what was applied.
                items:
                  description: Drift is an object that differs from what was applied.
                  properties:
                    contested:
                      description: Contested is true while repairs are slowed down
                        because the change keeps coming back.
                      type: boolean
                    error:
                      description: Error says why the repair failed.
                      type: string
                    fieldCount:
                      description: FieldCount counts all of them.
                      format: int32
                      type: integer
                    fields:
                      description: |-
                        Fields are the JSON pointers, into the live object, of the first fields that differ.
                        An item that a list has lost has the index "-".
                      items:
                        type: string
                      type: array
                    group:
                      type: string
                    kind:
                      type: string
                    manager:
                      description: Manager is the field manager that was the last
                        to write one of them.
                      type: string
                    managers:
                      description: Managers has, for each of the fields, the field
                        manager that wrote it. The server records none for a removal.
                      items:
                        type: string
                      type: array
                    missing:
                      description: Missing is true if the object was deleted.
                      type: boolean
                    name:
                      type: string
                    namespace:
                      type: string
                    since:
                      description: Since is when they were written, or else first
                        seen.
                      format: date-time
                      type: string
                    wanted:
                      description: 'Wanted has, for each of the fields, the applied
                        value as JSON: empty if there is none, and *** if it is secret.'
                      items:
                        type: string
                      type: array
                  required:
                  - kind
                  - name
                  - since
                  type: object
                type: array
              driftCount:
                description: DriftCount counts all of them.
                format: int32
                type: integer
              health:
                description: Health is that of the worst object.
                type: string
              heldPrune:
                description: HeldPrune is a deletion that waits for a person.
                properties:
                  count:
                    description: Count counts all of them.
                    format: int32
                    type: integer
                  minor:
                    description: Minor is true if the objects are only Secrets that
                      the App had adopted. The App is Synced meanwhile.
                    type: boolean
                  moreObjects:
                    description: MoreObjects lists those that follow, as lines of
                      JSON compressed with gzip, as far as they fit in about 100 KiB.
                    format: byte
                    type: string
                  objects:
                    description: Objects lists the first of them.
                    items:
                      description: ObjectRef names an object in the target cluster.
                      properties:
                        group:
                          type: string
                        kind:
                          type: string
                        name:
                          type: string
                        namespace:
                          type: string
                      required:
                      - kind
                      - name
                      type: object
                    type: array
                  provisional:
                    description: Provisional is true if the hold also ends by itself,
                      once the App that it waits for can be rendered.
                    type: boolean
                  reason:
                    description: Reason says why the prune is held.
                    type: string
                  token:
                    description: Token, as the value of hawser.dev/confirm-prune,
                      deletes exactly this set.
                    type: string
                required:
                - count
                - token
                type: object
              history:
                description: History lists the latest syncs that changed something
                  or failed, newest first.
                items:
                  description: SyncRecord is one past sync.
                  properties:
                    author:
                      type: string
                    chart:
                      description: Chart is the Helm chart of a revision.
                      properties:
                        digest:
                          description: Digest is that of the archive. A chart in Git
                            has none.
                          type: string
                        name:
                          type: string
                        version:
                          type: string
                      required:
                      - name
                      type: object
                    commit:
                      type: string
                    created:
                      format: int32
                      type: integer
                    deleted:
                      format: int32
                      type: integer
                    digest:
                      description: Digest is the start of the digest of its objects.
                        It is equal for two revisions that do not differ.
                      type: string
                    health:
                      description: Health is how the revision was last seen. Once
                        it has been Ready, only a failure changes that.
                      type: string
                    images:
                      description: Images has the first of what spec.images resolved
                        to, each as the last part of its name with its tag, separated
                        by spaces.
                      type: string
                    result:
                      description: Result is Succeeded, Cancelled, RolledBack for
                        the sync of an automatic rollback, or the reason of the failure.
                      type: string
                    revision:
                      type: string
                    subject:
                      type: string
                    time:
                      format: date-time
                      type: string
                    updated:
                      format: int32
                      type: integer
                  required:
                  - result
                  - time
                  type: object
                type: array
              id:
                description: ID is the value of the label hawser.dev/app on the App's
                  objects.
                type: string
              images:
                description: Images are what spec.images have resolved to in that
                  revision.
                items:
                  description: ResolvedImage is the version that a revision has of
                    an image.
                  properties:
                    digest:
                      type: string
                    name:
                      type: string
                    tag:
                      type: string
                  required:
                  - digest
                  - name
                  - tag
                  type: object
                type: array
              instance:
                description: Instance is the agent's --instance, which is part of
                  the ID.
                type: string
              inventorySerial:
                description: InventorySerial is how often the inventory had been written
                  by the last sync. One with a lower count was put back in time.
                format: int64
                type: integer
              kinds:
                description: Kinds lists the kinds of the App's objects, as Kind.group.
                items:
                  type: string
                type: array
              lastCorrection:
                description: LastCorrection is the latest drift that was repaired.
                properties:
                  contested:
                    description: Contested is true while repairs are slowed down because
                      the change keeps coming back.
                    type: boolean
                  error:
                    description: Error says why the repair failed.
                    type: string
                  fieldCount:
                    description: FieldCount counts all of them.
                    format: int32
                    type: integer
                  fields:
                    description: |-
                      Fields are the JSON pointers, into the live object, of the first fields that differ.
                      An item that a list has lost has the index "-".
                    items:
                      type: string
                    type: array
                  group:
                    type: string
                  kind:
                    type: string
                  manager:
                    description: Manager is the field manager that was the last to
                      write one of them.
                    type: string
                  managers:
                    description: Managers has, for each of the fields, the field manager
                      that wrote it. The server records none for a removal.
                    items:
                      type: string
                    type: array
                  missing:
                    description: Missing is true if the object was deleted.
                    type: boolean
                  name:
                    type: string
                  namespace:
                    type: string
                  since:
                    description: Since is when they were written, or else first seen.
                    format: date-time
                    type: string
                  time:
                    description: Time is when it was repaired.
                    format: date-time
                    type: string
                  wanted:
                    description: 'Wanted has, for each of the fields, the applied
                      value as JSON: empty if there is none, and *** if it is secret.'
                    items:
                      type: string
                    type: array
                required:
                - kind
                - name
                - since
                - time
                type: object
              lastHandledApprove:
                description: LastHandledApprove is the value that hawser.dev/approve
                  had then.
                type: string
              lastHandledConfirm:
                description: LastHandledConfirm is the value that hawser.dev/confirm-prune
                  had then.
                type: string
              lastHandledForce:
                description: LastHandledForce is the value that hawser.dev/force had
                  then.
                type: string
              lastHandledPin:
                description: LastHandledPin is the value that hawser.dev/pin had at
                  the newest attempt to sync.
                type: string
              lastHandledResync:
                description: LastHandledResync is the newest hawser.dev/resync token
                  that was acted on.
                type: string
              namespaceCount:
                description: NamespaceCount counts all of those namespaces.
                format: int32
                type: integer
              namespaces:
                description: Namespaces lists the first of the namespaces that the
                  App's objects are in.
                items:
                  type: string
                type: array
              objects:
                description: Objects counts the objects of commit.
                format: int32
                type: integer
              observedGeneration:
                format: int64
                type: integer
              pinned:
                description: Pinned is true if attemptedCommit came from hawser.dev/pin.
                type: boolean
              pinnedSince:
                description: PinnedSince is when the App began to act on a pin.
                format: date-time
                type: string
              plan:
                description: Plan is a change that waits for a person.
                properties:
                  chart:
                    description: Chart is the Helm chart of a revision.
                    properties:
                      digest:
                        description: Digest is that of the archive. A chart in Git
                          has none.
                        type: string
                      name:
                        type: string
                      version:
                        type: string
                    required:
                    - name
                    type: object
                  commit:
                    type: string
                  count:
                    description: Count counts all of them.
                    format: int32
                    type: integer
                  creates:
                    description: Creates counts the objects to create, and those to
                      delete and create again.
                    format: int32
                    type: integer
                  deletes:
                    description: Deletes counts the objects to delete, and those to
                      delete and create again.
                    format: int32
                    type: integer
                  held:
                    description: Held says why some of the deletions would need a
                      confirmation. The approval covers that too.
                    type: string
                  hooks:
                    description: Hooks counts the hooks to run.
                    format: int32
                    type: integer
                  images:
                    description: Images are what spec.images have resolved to in it.
                    items:
                      description: ResolvedImage is the version that a revision has
                        of an image.
                      properties:
                        digest:
                          type: string
                        name:
                          type: string
                        tag:
                          type: string
                      required:
                      - digest
                      - name
                      - tag
                      type: object
                    type: array
                  objects:
                    description: Objects lists the first of the changes, deletions
                      first.
                    items:
                      description: PlannedChange is what a plan does to one object.
                      properties:
                        action:
                          description: Action is Delete, Recreate, Release, Create,
                            Update or Hook.
                          type: string
                        group:
                          type: string
                        kind:
                          type: string
                        name:
                          type: string
                        namespace:
                          type: string
                      required:
                      - action
                      - kind
                      - name
                      type: object
                    type: array
                  revision:
                    type: string
                  since:
                    description: Since is when the App began to wait, with this plan
                      or an earlier one.
                    format: date-time
                    type: string
                  token:
                    description: Token, as the value of hawser.dev/approve, applies
                      exactly this plan, once.
                    type: string
                  untested:
                    description: Untested is true if it changes the App's own settings,
                      or a file that no App of promotion.after reads.
                    type: boolean
                  updates:
                    description: Updates counts the objects to change, and those to
                      let go without deleting them.
                    format: int32
                    type: integer
                required:
                - commit
                - since
                - token
                type: object
              promotion:
                description: Promotion is set for an App with spec.promotion.
                properties:
                  branch:
                    description: Branch is a digest of the repository and the ref
                      that the candidates are from.
                    type: string
                  candidates:
                    description: Candidates are the last revisions that the App has
                      seen, newest first.
                    items:
                      description: Candidate is a revision that an App may take once
                        its commit is proven.
                      properties:
                        commit:
                          type: string
                        definition:
                          description: Definition is a digest of the settings that
                            the App had with it.
                          type: string
                      required:
                      - commit
                      - definition
                      type: object
                    type: array
                  slot:
                    description: Slot is set while the App counts towards its group's
                      maxUpdating.
                    properties:
                      since:
                        format: date-time
                        type: string
                      state:
                        description: SlotState says how far an App has got with a
                          slot.
                        type: string
                    required:
                    - since
                    - state
                    type: object
                  until:
                    description: Until is when the soak that the App waits for ends,
                      if nothing breaks.
                    format: date-time
                    type: string
                type: object
              proofs:
                description: Proofs are kept while another App is promoted after this
                  one, or it has a soak of its own. The newest is first.
                items:
                  description: Proof says for how long one set of objects was Ready.
                    It stands for every commit that gave those objects.
                  properties:
                    commits:
                      description: Commits lists the last of the commits, newest first.
                      items:
                        type: string
                      type: array
                    digest:
                      description: Digest is the start of status.digest at the time.
                      type: string
                    ended:
                      description: Ended is true once another change has begun.
                      type: boolean
                    readySince:
                      description: ReadySince is set while the objects are applied
                        and Ready.
                      format: date-time
                      type: string
                    remotes:
                      additionalProperties:
                        type: string
                      description: Remotes holds the versions of the remote bases,
                        files, chart ranges and images that gave them, by a digest
                        of each.
                      type: object
                    soaked:
                      description: Soaked is the longest soak, of those that anyone
                        asks for, that they have passed. A failure removes it.
                      type: string
                  required:
                  - digest
                  type: object
                type: array
              recordsLate:
                description: RecordsLate is true if the App's repository is so large
                  that commit may lag behind those that do not touch the App.
                type: boolean
              remotes:
                description: Remotes lists the first of the remote bases, files, chart
                  ranges and inputs from outside Git that the objects were rendered
                  from.
                items:
                  description: RemoteVersion is something outside the source that
                    can change, with the version that was taken.
                  properties:
                    name:
                      type: string
                    version:
                      description: Version is a commit, a file's digest, a chart's
                        version, or the length of a list.
                      type: string
                  required:
                  - name
                  - version
                  type: object
                type: array
              revision:
                description: 'Revision names what is applied: a commit, with the App''s
                  settings at the time. A commit that changes nothing leaves it as
                  it is.'
                type: string
              rolledBack:
                description: RolledBack is set from an automatic rollback until another
                  revision begins.
                properties:
                  cause:
                    description: Cause says how it failed.
                    type: string
                  commit:
                    type: string
                  revision:
                    type: string
                  time:
                    format: date-time
                    type: string
                  to:
                    description: To is the earlier revision.
                    type: string
                required:
                - cause
                - commit
                - revision
                - time
                - to
                type: object
              rollout:
                description: Rollout is set from the start of a change until its objects
                  are first healthy.
                properties:
                  revision:
                    type: string
                  since:
                    description: Since is when it last wrote an object.
                    format: date-time
                    type: string
                required:
                - revision
                - since
                type: object
              selected:
                description: Selected is set while a pin or a gate keeps the App to
                  another revision than its newest.
                properties:
                  commit:
                    type: string
                  definition:
                    description: Definition holds the revision's path, render settings
                      and placement as JSON. It may be left out if they are the spec's.
                    type: string
                  remotes:
                    additionalProperties:
                      type: string
                    description: Remotes holds the versions of its remote bases, files,
                      chart ranges and images, by a digest of each.
                    type: object
                  revision:
                    type: string
                required:
                - commit
                - revision
                type: object
              shortCommit:
                description: ShortCommit is the start of commit, for display.
                type: string
              skippedFiles:
                description: SkippedFiles counts the hidden folders and the files
                  that hold no object.
                format: int32
                type: integer
              stages:
                description: Stages gives the result of each stage of the newest sync.
                items:
                  description: Stage is the result of one stage of a sync.
                  properties:
                    done:
                      description: Done counts the objects that a running stage has
                        written.
                      format: int32
                      type: integer
                    name:
                      description: Name is Source, Render, Apply or Prune.
                      type: string
                    result:
                      description: Result is Succeeded, Running, Waiting, Failed or
                        Held.
                      type: string
                    total:
                      description: Total counts the objects that a running stage has
                        to write.
                      format: int32
                      type: integer
                  required:
                  - name
                  - result
                  type: object
                type: array
              staleImages:
                description: StaleImages counts those that stay as they are because
                  they cannot be followed. The warnings say why.
                format: int32
                type: integer
              steps:
                description: |-
                  Steps lists the phases and the groups of hooks of the newest sync, in order, with those still to come.
                  It is absent for an App with one phase and no hook.
                items:
                  description: Step is a phase of a sync, or a group of its hooks.
                  properties:
                    hooks:
                      description: Hooks lists the step's hooks. Of too many, those
                        that have failed or are running are kept.
                      items:
                        description: HookRun is a hook of a sync. One with generateName
                          has its live name once it has been created.
                        properties:
                          group:
                            type: string
                          kind:
                            type: string
                          name:
                            type: string
                          namespace:
                            type: string
                          result:
                            description: Result is Pending, Running, Succeeded or
                              Failed.
                            type: string
                        required:
                        - kind
                        - name
                        - result
                        type: object
                      type: array
                    name:
                      description: Name is such as "PreSync hooks" or "Phase 10".
                      type: string
                    objects:
                      description: Objects counts the step's objects, or its hooks.
                      format: int32
                      type: integer
                    result:
                      description: Result is Pending, Running, Succeeded or Failed.
                      type: string
                  required:
                  - name
                  - result
                  type: object
                type: array
              unhealthy:
                description: Unhealthy lists the first of the objects that are not
                  ready, the worst first.
                items:
                  description: Unhealthy is an object that is not ready.
                  properties:
                    group:
                      type: string
                    kind:
                      type: string
                    message:
                      description: Message gives the cause.
                      type: string
                    name:
                      type: string
                    namespace:
                      type: string
                    since:
                      format: date-time
                      type: string
                    state:
                      description: Health says how well an object, or an App, works.
                      type: string
                  required:
                  - kind
                  - name
                  - since
                  - state
                  type: object
                type: array
              unhealthyCount:
                description: UnhealthyCount counts all of them.
                format: int32
                type: integer
              warnings:
                description: Warnings lists what needs attention but stops nothing.
                items:
                  type: string
                type: array
              window:
                description: Window is set while a window holds a change back.
                properties:
                  name:
                    type: string
                  until:
                    description: Until is when changes are allowed again.
                    format: date-time
                    type: string
                required:
                - name
                - until
                type: object
            type: object
            x-kubernetes-map-type: atomic
        required:
        - spec
        type: object
    served: true
    storage: true
    subresources:
      status: {}
