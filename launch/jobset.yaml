# Train on Kubernetes 1.31 or later, with JobSet 0.10.1 or later: one pod for each GPU node.
# Set the image, the arguments and the sizes, then: kubectl apply -f launch/jobset.yaml
apiVersion: jobset.x-k8s.io/v1alpha2
kind: JobSet
metadata:
  name: hlgen
spec:
  coordinator:
    replicatedJob: workers
    jobIndex: 0
    podIndex: 0
  network:
    enableDNSHostnames: true
    publishNotReadyAddresses: true
  failurePolicy:
    # Crashes count towards this. So can a lost node, if its peers fail before the loss is detected.
    maxRestarts: 10
    restartStrategy: BlockingRecreate # The old pods save and exit before the new ones start.
    rules:
      - name: usererror
        action: FailJobSet
        onJobFailureReasons: [PodFailurePolicy]
        onJobFailureMessagePatterns: ["exit code 2 "]
      - name: preemption
        action: RestartJobSetAndIgnoreMaxRestarts
        onJobFailureReasons: [PodFailurePolicy]
  replicatedJobs:
    - name: workers
      replicas: 1
      template:
        spec:
          completionMode: Indexed
          completions: 2 # The number of pods: here, on the next line and in HLGEN_PROCESSES.
          parallelism: 2
          backoffLimit: 0 # A pod cannot rejoin its peers, so any failure restarts them all.
          podFailurePolicy:
            rules:
              - action: FailJob
                onPodConditions:
                  - type: DisruptionTarget
                    status: "True"
              - action: FailJob # 143 is also how the peers of a pre-empted pod end.
                onExitCodes:
                  containerName: hlgen
                  operator: In
                  values: [2, 143]
          template:
            spec:
              restartPolicy: Never
              terminationGracePeriodSeconds: 120
              serviceAccountName: default # One that may write to the bucket.
              containers:
                - name: hlgen
                  image: REGISTRY/hlgen:TAG # Built from launch/Dockerfile.
                  args: # No shell reads these, but Kubernetes expands $(NAME) and turns $$ into $.
                    - train
                    - --config=slgen
                    - --data=gs://BUCKET/records
                    - --workdir=gs://BUCKET/run
                  env:
                    - name: JAX_PLATFORMS # Fail if CUDA does not start, and do not use the CPU instead.
                      value: cuda,cpu
                    - name: COORDINATOR_HOST
                      valueFrom:
                        fieldRef:
                          fieldPath: metadata.annotations['jobset.sigs.k8s.io/coordinator']
                    - name: HLGEN_COORDINATOR
                      value: $(COORDINATOR_HOST):8476
                    - name: HLGEN_PROCESSES
                      value: "2"
                    - name: HLGEN_PROCESS_ID
                      valueFrom:
                        fieldRef:
                          fieldPath: metadata.annotations['batch.kubernetes.io/job-completion-index']
                  resources:
                    limits:
                      nvidia.com/gpu: "8"
                  volumeMounts:
                    - name: shm # NCCL needs more than a container's default 64 MB.
                      mountPath: /dev/shm
              volumes:
                - name: shm
                  emptyDir:
                    medium: Memory
