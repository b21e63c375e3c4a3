<?xml version="1.0" encoding="UTF-8"?>
<!-- TorchServe's own settings write kilobytes a request. These keep warnings, and what the workers print. -->
<Configuration>
  <Appenders>
    <RollingFile name="file" fileName="torchserve.log" filePattern="torchserve.%i.log">
      <PatternLayout charset="UTF-8" pattern="%d{ISO8601} %p %c - %m%n"/>
      <SizeBasedTriggeringPolicy size="20 MB"/>
      <DefaultRolloverStrategy max="2"/>
    </RollingFile>
  </Appenders>
  <Loggers>
    <Logger name="MODEL_LOG" level="info">
      <RegexFilter regex="Backend received inference at.*" onMatch="DENY" onMismatch="NEUTRAL"/>
    </Logger>
    <Logger name="io.netty" level="error"/>
    <Root level="warn">
      <AppenderRef ref="file"/>
    </Root>
  </Loggers>
</Configuration>
