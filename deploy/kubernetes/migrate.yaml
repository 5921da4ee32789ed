# Migrates the database. Pods of a new version exit until this Job has run, and the old pods serve meanwhile.
apiVersion: batch/v1
kind: Job
metadata:
  name: migrate
spec:
  backoffLimit: 6
  # A Job is immutable, so the finished Job is deleted to let the next version create its own.
  ttlSecondsAfterFinished: 300
  template:
    metadata:
      labels: {app.kubernetes.io/component: migrate}
    spec:
      restartPolicy: Never
      containers:
        - name: barograph
          image: barograph
          args: [migrate]
          resources:
            requests: {cpu: 250m, memory: 512Mi}
            limits: {memory: 2Gi}
