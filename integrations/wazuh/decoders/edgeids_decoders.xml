<!-- For alerts that come by syslog. Those from a file go through the stock JSON decoder. -->
<decoder name="edgeids">
  <program_name>^edgeids$</program_name>
  <plugin_decoder>JSON_Decoder</plugin_decoder>
</decoder>
