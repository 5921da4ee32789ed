apiVersion: apps/v1
kind: Deployment
metadata:
  name: any
spec:
  template:
    spec:
      containers:
        - name: barograph
          envFrom:
            - configMapRef: {name: settings}
            - secretRef: {name: barograph}
          # Each secret key is listed explicitly, so that a pod does not start if one is missing. Otherwise it
          # would fall back to local files, which other pods cannot see and which a restart loses.
          env:
            - name: BAROGRAPH_INTERNAL_SECRET
              valueFrom:
                secretKeyRef: {name: barograph, key: BAROGRAPH_INTERNAL_SECRET}
            - name: BAROGRAPH_DATABASE_URL
              valueFrom:
                secretKeyRef: {name: barograph, key: BAROGRAPH_DATABASE_URL}
            - name: BAROGRAPH_KAFKA
              valueFrom:
                secretKeyRef: {name: barograph, key: BAROGRAPH_KAFKA}
            - name: BAROGRAPH_REDIS_URL
              valueFrom:
                secretKeyRef: {name: barograph, key: BAROGRAPH_REDIS_URL}
            - name: BAROGRAPH_ELASTICSEARCH_URL
              valueFrom:
                secretKeyRef: {name: barograph, key: BAROGRAPH_ELASTICSEARCH_URL}
            - name: BAROGRAPH_ARCHIVE_S3_URL
              valueFrom:
                secretKeyRef: {name: barograph, key: BAROGRAPH_ARCHIVE_S3_URL}
