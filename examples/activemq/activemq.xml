<beans xmlns="http://www.springframework.org/schema/beans" xmlns:xsi="http://www.w3.org/2001/XMLSchema-instance"
  xsi:schemaLocation="
    http://www.springframework.org/schema/beans http://www.springframework.org/schema/beans/spring-beans.xsd
    http://activemq.apache.org/schema/core http://activemq.apache.org/schema/core/activemq-core.xsd">
  <broker xmlns="http://activemq.apache.org/schema/core" persistent="false" useJmx="false">
    <plugins>
      <!-- The gateway has no login of its own here, so it sends dead letters anonymously. -->
      <simpleAuthenticationPlugin anonymousAccessAllowed="true">
        <users>
          <authenticationUser username="shop" password="example" groups="users"/>
          <authenticationUser username="packer" password="example" groups="users"/>
          <authenticationUser username="auditor" password="example" groups="users"/>
        </users>
      </simpleAuthenticationPlugin>
    </plugins>
    <transportConnectors><transportConnector uri="stomp://127.0.0.1:61613"/></transportConnectors>
  </broker>
</beans>
