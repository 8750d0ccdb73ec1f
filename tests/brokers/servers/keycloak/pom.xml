<project xmlns="http://maven.apache.org/POM/4.0.0">
  <modelVersion>4.0.0</modelVersion>
  <groupId>io.sluicegate.tests</groupId>
  <artifactId>keycloak</artifactId>
  <version>1</version>
  <dependencies>
    <dependency>
      <groupId>org.keycloak</groupId><artifactId>keycloak-quarkus-dist</artifactId><version>26.7.3</version>
      <type>tar.gz</type>
      <exclusions><exclusion><groupId>*</groupId><artifactId>*</artifactId></exclusion></exclusions>
    </dependency>
  </dependencies>
</project>
