<?xml version="1.0"?>
<?xml-model href="http://download.ros.org/schema/package_format3.xsd" schematypens="http://www.w3.org/2001/XMLSchema"?>
<package format="3">
  <name>gvf_nexting</name>
  <version>0.1.0</version>
  <description>A sense of what comes next for any robot, learned online</description>
  <maintainer email="maintainers@gvf-nexting.example">gvf_nexting maintainers</maintainer>
  <license>Apache-2.0</license>

  <export>
    <build_type>ament_python</build_type>
  </export>
</package>
